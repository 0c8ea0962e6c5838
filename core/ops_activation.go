package core

import (
	"math"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

var (
	reluOperator      = unary("relu", counting(dtype.Reals), relu)
	sigmoidOperator   = unary("sigmoid", floating(dtype.Reals), sigmoid)
	siluOperator      = unary("silu", floating(dtype.Reals), silu)
	softplusOperator  = unary("softplus", floating(dtype.Reals), softplus)
	mishOperator      = unary("mish", floating(dtype.Reals), mish)
	seluOperator      = unary("selu", floating(dtype.Reals), selu)
	hardSwishOperator = unary("hard_swish", floating(dtype.Reals), hardSwish)
	swigluOperator    = pairwise("swiglu", floating(dtype.Reals), gated(silu))
	gegluOperator     = pairwise("geglu", floating(dtype.Reals), gated(gelu))
)

// ReLU returns max(x, 0).
func ReLU(x *Tensor) *Tensor { return reluOperator.call(x) }

// Sigmoid returns 1 / (1 + e⁻ˣ).
func Sigmoid(x *Tensor) *Tensor { return sigmoidOperator.call(x) }

// SiLU returns x * sigmoid(x).
func SiLU(x *Tensor) *Tensor { return siluOperator.call(x) }

// Softplus returns log(1 + eˣ).
func Softplus(x *Tensor) *Tensor { return softplusOperator.call(x) }

// Mish returns x * tanh(softplus(x)).
func Mish(x *Tensor) *Tensor { return mishOperator.call(x) }

// SELU returns the [ELU] that is scaled to keep a mean of 0 and a variance of 1.
func SELU(x *Tensor) *Tensor { return seluOperator.call(x) }

// HardSwish returns x * clamp(x/6 + 1/2, 0, 1).
func HardSwish(x *Tensor) *Tensor { return hardSwishOperator.call(x) }

// SwiGLU returns x * SiLU(gate).
func SwiGLU(x, gate *Tensor) *Tensor { return swigluOperator.call(x, gate) }

// GeGLU returns x * GELU(gate).
func GeGLU(x, gate *Tensor) *Tensor { return gegluOperator.call(x, gate) }

func relu(x op.Expr) op.Expr { return x.Max(x.Const(0)) }

func sigmoid(x op.Expr) op.Expr { return x.Neg().Exp().Plus(1).Reciprocal() }

func silu(x op.Expr) op.Expr { return x.Div(x.Neg().Exp().Plus(1)) }

func softplus(x op.Expr) op.Expr { return relu(x).Add(x.Abs().Neg().Exp().Apply(op.Log1p)) }

// mish uses tanh(log(1+e)) = n / (n+2) with n = e(e+2). From 20 on, that is 1 in any dtype.
func mish(x op.Expr) op.Expr {
	e := x.Min(x.Const(20)).Exp()
	n := e.Mul(e.Plus(2))
	return x.Mul(n.Div(n.Plus(2)))
}

func selu(x op.Expr) op.Expr {
	const alpha, scale = 1.6732632423543772848, 1.0507009873554804934
	return elu(x, x.Const(alpha)).Times(scale)
}

func hardSwish(x op.Expr) op.Expr { return x.Mul(unitClamp(x.Plus(3).Times(1.0 / 6))) }

func unitClamp(x op.Expr) op.Expr { return relu(x).Min(x.Const(1)) }

func gated(activation func(op.Expr) op.Expr) func(x, gate op.Expr) op.Expr {
	return func(x, gate op.Expr) op.Expr { return x.Mul(activation(gate)) }
}

// GELU returns x * Φ(x), where Φ is the normal distribution function.
func GELU(x *Tensor) *Tensor { return geluOperator.call(x) }

// GELUTanh returns the approximation of [GELU] that is made with tanh.
func GELUTanh(x *Tensor) *Tensor { return geluOperator.with(geluAttrs{"tanh"}).call(x) }

type geluAttrs struct {
	Approximate string `json:"approximate"`
}

var geluOperator = unaryWith("gelu", floating(dtype.Reals), geluAttrs{"none"}, func(x op.Expr, a geluAttrs) op.Expr {
	if a.Approximate == "tanh" {
		// (1 + tanh u) / 2 is sigmoid(2u), which does not cancel.
		return x.Mul(sigmoid(x.Mul(x.Square().Times(0.044715).Plus(1)).Times(2 * math.Sqrt(2/math.Pi))))
	}
	x.Loop().Builder().Require(a.Approximate == "none", ErrArgument, `approximate is %q, but must be "none" or "tanh"`, a.Approximate)
	return gelu(x)
}, "", `"approximate": "tanh"`)

func gelu(x op.Expr) op.Expr { return x.Mul(x.Times(-1 / math.Sqrt2).Apply(op.Erfc).Times(0.5)) }

type alphaAttrs struct {
	Alpha float64 `json:"alpha"`
}

// LeakyReLU returns x where it is positive, and alpha * x elsewhere.
func LeakyReLU(x *Tensor, alpha float64) *Tensor {
	return leakyReLUOperator.with(alphaAttrs{alpha}).call(x)
}

var leakyReLUOperator = unaryWith("leaky_relu", floating(dtype.Reals), alphaAttrs{0.01}, func(x op.Expr, a alphaAttrs) op.Expr {
	return x.Positive().Select(x, x.Mul(x.Param(a.Alpha)))
}, "")

// ELU returns x where it is positive, and alpha * (eˣ - 1) elsewhere.
func ELU(x *Tensor, alpha float64) *Tensor { return eluOperator.with(alphaAttrs{alpha}).call(x) }

var eluOperator = unaryWith("elu", floating(dtype.Reals), alphaAttrs{1}, func(x op.Expr, a alphaAttrs) op.Expr {
	return elu(x, x.Param(a.Alpha))
}, `"alpha": 0.5`)

func elu(x, alpha op.Expr) op.Expr { return x.Positive().Select(x, x.Apply(op.Expm1).Mul(alpha)) }

// HardSigmoid returns clamp(alpha*x + beta, 0, 1). PyTorch's has an alpha of 1/6 and a beta of 1/2.
func HardSigmoid(x *Tensor, alpha, beta float64) *Tensor {
	return hardSigmoidOperator.with(lineAttrs{alpha, beta}).call(x)
}

type lineAttrs struct {
	Alpha float64 `json:"alpha"`
	Beta  float64 `json:"beta"`
}

var hardSigmoidOperator = unaryWith("hard_sigmoid", floating(dtype.Reals), lineAttrs{1.0 / 6, 0.5}, func(x op.Expr, a lineAttrs) op.Expr {
	return unitClamp(x.Mul(x.Param(a.Alpha)).Add(x.Param(a.Beta)))
}, "")
