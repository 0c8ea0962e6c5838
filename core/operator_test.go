package core_test

import (
	"testing"

	"github.com/tenon/tenon/core"
)

// The conformance suite checks operators by name, so this ties the Go functions, and the order of their arguments, to the names.
func TestFunctionsAreTheOperatorsOfTheirNames(t *testing.T) {
	dev := openDevice(t, "cpu")
	x, y, row := core.Normal(dev, core.F32, 1, 4, 4), core.Normal(dev, core.F32, 2, 4, 4), core.Normal(dev, core.F32, 3, 4)
	cube, ids := core.Reshape(x, 2, 2, 4), core.Arange(dev, core.I32, 3, -1, -1)
	check := func(got *core.Tensor, name, attrs string, inputs ...*core.Tensor) {
		t.Helper()
		operator, err := core.LookupOperator(name)
		if err != nil {
			t.Fatal(err)
		}
		call, err := operator.Bind([]byte(attrs))
		if err != nil {
			t.Fatal(err)
		}
		results := call.Apply(inputs...)
		if want, err := results[len(results)-1].Text(t.Context()); err != nil || got.String() != want {
			t.Errorf("%s: got %v; want %s, %v", name, got, want, err)
		}
	}
	for name, f := range map[string]func(x *core.Tensor) *core.Tensor{
		"abs": core.Abs, "acos": core.Acos, "acosh": core.Acosh, "asin": core.Asin, "asinh": core.Asinh,
		"atan": core.Atan, "atanh": core.Atanh, "ceil": core.Ceil, "conj": core.Conj, "cos": core.Cos,
		"cosh": core.Cosh, "erf": core.Erf, "exp": core.Exp, "exp2": core.Exp2, "expm1": core.Expm1,
		"floor": core.Floor, "gelu": core.GELU, "hadamard": core.Hadamard, "hard_swish": core.HardSwish, "isinf": core.IsInf,
		"isnan": core.IsNaN, "log": core.Log, "log10": core.Log10, "log1p": core.Log1p, "log2": core.Log2,
		"mish": core.Mish, "reciprocal": core.Reciprocal, "relu": core.ReLU, "round": core.Round, "rsqrt": core.Rsqrt,
		"selu": core.SELU, "sigmoid": core.Sigmoid, "sign": core.Sign, "silu": core.SiLU, "sin": core.Sin,
		"sinh": core.Sinh, "softplus": core.Softplus, "sqrt": core.Sqrt, "tan": core.Tan, "tanh": core.Tanh,
		"trunc": core.Trunc,
	} {
		check(f(x), name, "", x)
	}
	for name, f := range map[string]func(x, y *core.Tensor) *core.Tensor{
		"atan2": core.Atan2, "eq": core.Eq, "ge": core.Ge, "geglu": core.GeGLU, "gt": core.Gt,
		"hinge_loss": core.HingeLoss, "kl_div": core.KLDiv, "le": core.Le, "lt": core.Lt, "maximum": core.Maximum,
		"minimum": core.Minimum, "mod": core.Mod, "mse_loss": core.MSELoss, "ne": core.Ne, "pow": core.Pow,
		"rem": core.Rem, "swiglu": core.SwiGLU,
	} {
		tied := core.Maximum(core.Abs(y), x)
		check(f(x, tied), name, "", x, tied)
	}
	z, second := core.Complex(x, y), func(_, x *core.Tensor) *core.Tensor { return x }
	check(core.FFT(z), "fft", "", z)
	check(core.IFFT(z), "ifft", "", z)
	check(second(core.AddRMSNorm(x, y, row, 0.5)), "add_rms_norm", `{"eps": 0.5}`, x, y, row)
	check(core.AvgPool(cube, core.Pooling{Kernel: []int{2}}), "avg_pool", `{"kernel": [2]}`, cube)
	check(core.MaxPool(cube, core.Pooling{Kernel: []int{2}}), "max_pool", `{"kernel": [2]}`, cube)
	check(core.ConvTranspose(cube, cube, nil, core.Convolution{}), "conv_transpose", "", cube, cube)
	check(core.BatchNorm(x, row, core.Exp(row), core.Sin(row), core.Cos(row), 0.5), "batch_norm", `{"eps": 0.5}`, x, row, core.Exp(row), core.Sin(row), core.Cos(row))
	check(core.GroupNorm(x, row, core.Sin(row), 2, 0.5), "group_norm", `{"groups": 2, "eps": 0.5}`, x, row, core.Sin(row))
	check(core.LayerNorm(x, row, core.Sin(row), 0.5), "layer_norm", `{"eps": 0.5}`, x, row, core.Sin(row))
	check(core.Normalize(x, 3, 0, 1.5), "normalize", `{"p": 3, "axis": 0, "eps": 1.5}`, x)
	check(second(core.BottomK(x, 2, 0)), "topk", `{"k": 2, "axis": 0, "largest": false}`, x)
	check(second(core.SortDescending(x, 0)), "sort", `{"axis": 0, "descending": true}`, x)
	check(core.CausalSoftmax(x, 2), "causal_softmax", `{"scale": 2}`, x)
	check(core.ScaledSoftmax(x, 0, 2), "softmax", `{"axis": 0, "scale": 2}`, x)
	check(core.LogSoftmax(x, 0), "log_softmax", `{"axis": 0}`, x)
	check(core.LogSumExp(x, 0), "logsumexp", `{"axes": [0]}`, x)
	check(core.SoftmaxMatMul(x, y, 2), "softmax_matmul", `{"scale": 2}`, x, y)
	check(core.CumProd(x, 0), "cumprod", `{"axis": 0}`, x)
	check(core.Var(x, 1, 0), "var", `{"axes": [0], "correction": 1}`, x)
	check(core.GEMM(2, x, y, 3, row), "gemm", `{"alpha": 2, "beta": 3}`, x, y, row)
	check(core.MatMulTF32(x, y), "matmul", `{"tf32": true}`, x, y)
	check(core.ELU(x, 2), "elu", `{"alpha": 2}`, x)
	check(core.LeakyReLU(x, 2), "leaky_relu", `{"alpha": 2}`, x)
	check(core.GELUTanh(x), "gelu", `{"approximate": "tanh"}`, x)
	check(core.HardSigmoid(x, 0.1, 0.4), "hard_sigmoid", `{"alpha": 0.1, "beta": 0.4}`, x)
	check(core.Clamp(x, -0.5, 0.2), "clamp", `{"min": -0.5, "max": 0.2}`, x)
	check(core.HuberLoss(x, y, 0.5), "huber_loss", `{"delta": 0.5}`, x, y)
	check(core.TripletLoss(x, y, row, 2), "triplet_loss", `{"margin": 2}`, x, y, row)
	check(core.CrossEntropy(x, ids), "cross_entropy", "", x, ids)
	check(core.Triu(x, 1), "triu", `{"diagonal": 1}`, x)
	check(core.Where(core.Lt(x, y), x, row), "where", "", core.Lt(x, y), x, row)
	check(core.SubInto(core.Copy(x), x, y), "sub", "", x, y)
	check(core.DivInto(core.Copy(x), x, y), "div", "", x, y)
}
