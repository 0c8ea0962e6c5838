package gpu_test

import (
	"fmt"
	"testing"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/gputest"
	"github.com/tenon/tenon/sdk"
)

func dense(t dtype.DType, shape ...int) op.View {
	return op.View{DType: t, Shape: shape, Strides: op.DenseStrides(shape)}
}

// timeCold times a kernel within a recorded run of it, in which the operands rotate through more memory
// than a cache holds. Those that have no memory are drawn from the normal distribution.
func timeCold(b *testing.B, d sdk.Device, kernel sdk.Kernel, operands ...gputest.Tensor) {
	b.Helper()
	const rotatedBytes, mostCopies = 256 << 20, 512
	bytes := 0
	for _, x := range operands {
		bytes += x.Elements() * x.DType.Size()
	}
	copies := min(rotatedBytes/bytes+1, mostCopies)
	addresses := make([][]sdk.Ptr, copies)
	for _, x := range operands {
		var block sdk.Ptr
		var step int
		if x.Memory != nil {
			block = gputest.Upload(b, d, x.Memory)
		} else if x.Present() {
			step = (x.Elements()*x.DType.Size()/sdk.Alignment + 1) * sdk.Alignment
			block = randomMemory(b, d, x.DType, copies*step)
		}
		for i := range addresses {
			addresses[i] = append(addresses[i], block.Add(i*step))
		}
	}
	scratch := gputest.Alloc(b, d, kernel.Scratch)
	recording, err := d.(sdk.Recorder).Record(func() (err error) {
		for i := 0; i < copies && err == nil; i++ {
			err = kernel.Run(addresses[i], scratch)
		}
		return err
	})
	gputest.Check(b, err)
	defer recording.Release()
	gputest.Time(b, d, recording.Replay)
	b.ReportMetric(b.Elapsed().Seconds()*1e6/float64(b.N*copies), "µs/call")
	b.ReportMetric(0, "ns/op")
}

var patterns = map[dtype.DType][]byte{}

func randomMemory(b *testing.B, d sdk.Device, t dtype.DType, bytes int) sdk.Ptr {
	b.Helper()
	if patterns[t] == nil {
		patterns[t] = gputest.NewTensor(t, gputest.Dense, 1<<20+1).Normal(1).Memory
	}
	block, pattern := gputest.Alloc(b, d, bytes), patterns[t]
	for at := 0; at < bytes; at += len(pattern) {
		gputest.Check(b, d.Write(block.Add(at), pattern[:min(len(pattern), bytes-at)]))
	}
	return block
}

func drawn(t dtype.DType, shape ...int) gputest.Tensor {
	return gputest.Tensor{View: dense(t, shape...)}
}

// BenchmarkDecodeAttention times the call that a decoding step makes in each layer.
func BenchmarkDecodeAttention(b *testing.B) {
	const pageSize = 32
	for _, c := range []struct{ batch, heads, kvHeads, dim, capacity, length int }{
		{1, 9, 3, 64, 192, 160}, {1, 32, 8, 64, 192, 160}, {1, 32, 8, 128, 192, 160}, {1, 32, 8, 128, 192, 40},
		{1, 32, 8, 128, 2048, 160}, {1, 32, 8, 128, 2048, 600}, {1, 32, 8, 128, 8192, 8192}, {32, 32, 8, 64, 192, 160},
	} {
		b.Run(fmt.Sprintf("%dx%d:%dx%d,%d_of_%d", c.batch, c.heads, c.kvHeads, c.dim, c.length, c.capacity), func(b *testing.B) {
			d, pages := gputest.Real(b), c.capacity/pageSize
			q, cache := drawn(dtype.BF16, c.batch, c.heads, 1, c.dim), drawn(dtype.BF16, c.batch*pages, pageSize, c.kvHeads, c.dim)
			table := gputest.NewTensor(dtype.I32, gputest.Dense, c.batch, pages).Fill(func(i int) float64 { return float64(i) })
			lengths := gputest.NewTensor(dtype.I32, gputest.Dense, c.batch).Fill(func(int) float64 { return float64(c.length) })
			kernel := specialize(b, d, "paged_attention", "{}", q.View, q.View, cache.View, cache.View, table.View, lengths.View)
			// The last kernel has just written the queries, so they are in the cache.
			timeCold(b, d, kernel, gputest.NewTensor(q.DType, gputest.Dense, q.Shape...).Normal(1), cache, cache, table, lengths, q, gputest.Tensor{})
		})
	}
}
