//go:build !amd64

package micro

import (
	"github.com/tenon/tenon/backends/cpu/internal/isa"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/quant"
)

func accelerate(*Kernels, isa.Level, dtype.DType) {}

func accelerateBlocks(*Kernels, isa.Level, quant.Format) {}

var (
	acceleratedFloats    map[isa.Level]*Floats
	acceleratedComplexes map[isa.Level]map[dtype.DType]*Complexes
)
