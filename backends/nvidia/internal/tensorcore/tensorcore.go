// Package tensorcore holds the kernels that use NVIDIA's matrix instructions.
// Each takes the calls that it is fast for, and leaves the rest to package gpu.
package tensorcore

import (
	"embed"
	"fmt"
	"strings"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/gpu"
)

//go:embed kernels
var kernelFiles embed.FS

const (
	ampere = 80 // the first capability with the instructions of kernels/mma.cuh
	warp   = 32
)

var halves = dtype.SetOf(dtype.F16, dtype.BF16)

// A Chip is a device with the instruction set that it compiles for.
type Chip struct {
	*gpu.Device
	// Capability is ten times the major plus the minor.
	Capability int
	// EncodeMap is set only for sm_90a, which alone has warpgroup products.
	EncodeMap MapEncoder
}

// Specializations returns the operators that the chip's tensor cores can take.
func (c Chip) Specializations() []sdk.Specialization {
	if c.Capability < ampere {
		return nil
	}
	return c.SpecializeAttention(halves, c.attention)
}

// source joins files of kernels, in order, after mma.cuh.
func source(files ...string) string {
	var text strings.Builder
	for _, file := range append([]string{"mma.cuh"}, files...) {
		contents, _ := kernelFiles.ReadFile("kernels/" + file) // the compiler reports what a missing file defines
		fmt.Fprintf(&text, "#line 1 %q\n%s", file, contents)
	}
	return text.String()
}

func ceilDiv(n, d int) int { return (n + d - 1) / d }

func roundUp(n, unit int) int { return ceilDiv(n, unit) * unit }
