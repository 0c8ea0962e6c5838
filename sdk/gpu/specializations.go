package gpu

import (
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/sdk"
)

// Specializations implements [sdk.Specializer]. A vendor that has its own lists them before these.
func (d *Device) Specializations() []sdk.Specialization {
	floats := dtype.SetOf(dtype.F16, dtype.BF16, dtype.F32) & supported(d.target.Types)
	return append(d.SpecializeAttention(floats, d.plainAttention),
		sdk.Specialization{Operator: "conv", DTypes: floats, Prepare: d.depthwise},
		sdk.Specialization{Operator: "fft", DTypes: dtype.SetOf(dtype.F32, dtype.C64), Prepare: d.fourier},
		sdk.Specialization{Operator: "ifft", DTypes: dtype.SetOf(dtype.F32, dtype.C64), Prepare: d.fourier},
		sdk.Specialization{Operator: "rfft", DTypes: dtype.SetOf(dtype.F32), Prepare: d.fourier},
		sdk.Specialization{Operator: "sample", DTypes: floats, Prepare: d.sample},
		sdk.Specialization{Operator: "quantized_linear", DTypes: floats, Prepare: d.quantizedLinear})
}
