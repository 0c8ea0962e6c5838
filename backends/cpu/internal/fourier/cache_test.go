package fourier

import (
	"testing"

	"github.com/tenon/tenon/backends/cpu/internal/isa"
	"github.com/tenon/tenon/core/dtype"
)

func TestTheCacheIsBoundedByBytes(t *testing.T) {
	c := newCache(1 << 20)
	of := func(n int) *recipe { return c.get(problem{isa.Go, "fft", dtype.C64, n, n}) }
	first := of(100)
	for n := 101; n < 150; n++ {
		of(n)
	}
	if of(100) != first {
		t.Error("fifty small recipes did not fit")
	}
	for n := 5000; n < 5010; n++ {
		if of(n); c.bytes > c.most {
			t.Fatalf("the cache holds %d bytes", c.bytes)
		}
	}
	if of(100) == first {
		t.Error("the oldest recipe was kept")
	}
}
