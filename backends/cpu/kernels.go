package cpu

import (
	"github.com/tenon/tenon/backends/cpu/internal/attention"
	"github.com/tenon/tenon/backends/cpu/internal/convolution"
	"github.com/tenon/tenon/backends/cpu/internal/fourier"
	"github.com/tenon/tenon/backends/cpu/internal/gather"
	"github.com/tenon/tenon/backends/cpu/internal/matmul"
	"github.com/tenon/tenon/backends/cpu/internal/micro"
	"github.com/tenon/tenon/backends/cpu/internal/order"
	"github.com/tenon/tenon/backends/cpu/internal/scatter"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

func (d *device) machine() micro.Machine {
	return micro.Machine{Level: d.level, Pool: d.pool, Policy: d.policy}
}

func (d *device) MatMul(m *op.MatMul) (sdk.Kernel, error) {
	if matmul.Deep(m) {
		return matmul.InLayers(d, m)
	}
	return matmul.Prepare(d.machine(), m), nil
}

func (d *device) Sort(s *op.Sort) (sdk.Kernel, error) {
	if s.In.Length(-1) > order.MaxLength {
		return d.Device.Sort(s)
	}
	if order.Interleaved(s) {
		return order.OfCopy(d, s)
	}
	return order.Sort(d.machine(), s), nil
}

func (d *device) ScatterAdd(s *op.ScatterAdd) (sdk.Kernel, error) {
	return scatter.Add(d.machine(), s), nil
}

func (d *device) convolve(machine micro.Machine, call *op.Call) (sdk.Kernel, error) {
	return convolution.Prepare(d, machine, call)
}

// Specializations implements [sdk.Specializer].
func (d *device) Specializations() []sdk.Specialization {
	specialize := func(operator string, types dtype.Set, prepare func(micro.Machine, *op.Call) (sdk.Kernel, error)) sdk.Specialization {
		return sdk.Specialization{
			Operator: operator, DTypes: types,
			Prepare: func(call *op.Call) (sdk.Kernel, error) { return prepare(d.machine(), call) },
		}
	}
	computedInF32 := dtype.NarrowFloats | dtype.SetOf(dtype.F32)
	convolved := dtype.SetOf(dtype.F16, dtype.BF16, dtype.F32)
	return []sdk.Specialization{
		specialize("attention", computedInF32, attention.Dense),
		specialize("conv", convolved, d.convolve),
		specialize("conv_transpose", convolved, d.convolve),
		specialize("dequantize", dtype.SetOf(dtype.U8), matmul.Dequantize),
		specialize("fft", dtype.Floats|dtype.Complexes, fourier.Prepare),
		specialize("gather", dtype.All, gather.Prepare),
		specialize("ifft", dtype.Floats|dtype.Complexes, fourier.Prepare),
		specialize("irfft", dtype.Complexes, fourier.Prepare),
		specialize("paged_attention", computedInF32, attention.Paged),
		specialize("quantized_linear", computedInF32, matmul.QuantizedLinear),
		specialize("rfft", dtype.Floats, fourier.Prepare),
		specialize("sample", computedInF32, order.Sample),
		specialize("sample_rows", computedInF32, order.SampleRows),
	}
}
