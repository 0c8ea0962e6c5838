package matmul

import (
	"sync/atomic"

	"github.com/tenon/tenon/backends/cpu/internal/micro"
	"github.com/tenon/tenon/sdk"
)

// An underflowGuard holds the least exponent of each bf16 operand, for instructions that flush subnormal numbers to zero.
type underflowGuard struct{ left, right atomic.Int64 }

func lower(least *atomic.Int64, exponent int) {
	for old := least.Load(); int64(exponent) < old && !least.CompareAndSwap(old, int64(exponent)); {
		old = least.Load()
	}
}

// exact reports whether no operand is subnormal, and every sum is a multiple of the smallest normal number.
func (g *underflowGuard) exact() bool {
	const bias, fractionBits = 127, 7
	left, right := g.left.Load(), g.right.Load()
	return min(left, right) > 0 && left+right-2*(bias+fractionBits) >= 1-bias
}

// around returns a kernel that runs the fast one, and then the careful one if that may have flushed a number.
// It takes the whole product again, since the blocks depend on the threads and the bits must not.
func (g *underflowGuard) around(fast, careful sdk.Kernel) sdk.Kernel {
	kernel := fast
	kernel.Scratch = max(fast.Scratch, careful.Scratch)
	kernel.Run = func(operands []sdk.Ptr, scratch sdk.Ptr) error {
		g.left.Store(micro.NoExponent)
		g.right.Store(micro.NoExponent)
		if err := fast.Run(operands, scratch); err != nil || g.exact() {
			return err
		}
		return careful.Run(operands, scratch)
	}
	return kernel
}
