package planner_test

import (
	"testing"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/planner"
)

// These tests count steps. Package core checks the values of fused plans, on random programs.

type model struct{ op.Builder }

func (m *model) input(shape ...int) op.View {
	return m.Argument(op.View{DType: dtype.BF16, Shape: shape, Strides: op.DenseStrides(shape)})
}

func (m *model) apply(code op.Code, x op.View, more ...op.View) op.View {
	l := m.Loop(x.Shape)
	var args []op.Expr
	for _, v := range more {
		args = append(args, l.Load(v))
	}
	return l.Result(l.Load(x).Apply(code, args...), x.DType)
}

func (m *model) sum(x op.View) op.View {
	l := m.Rows(x.Shape, -1)
	return l.RowResult(l.Load(x).ReduceSum(), x.DType)
}

func (m *model) norm(x op.View) op.View {
	l := m.Rows(x.Shape, -1)
	v := l.Load(x)
	return l.Result(v.Mul(v.Square().ReduceSum().Sqrt().Reciprocal()).Mul(l.Load(m.input(x.Length(-1)))), x.DType)
}

func (m *model) linear(x op.View, outputs int) op.View {
	out := m.New(x.DType, x.Shape[0], outputs)
	m.MatMul(op.MatMul{A: x, B: m.input(outputs, x.Shape[1]).T(), Out: out, Alpha: 1})
	return out
}

func (m *model) feedForward(x op.View) op.View {
	both := m.linear(m.norm(x), 96)
	gated := m.apply(op.Mul, both.Slice(1, 0, 48, 1), m.apply(op.Tanh, both.Slice(1, 48, 48, 1)))
	return m.apply(op.Add, x, m.linear(gated, x.Shape[1]))
}

func TestStepsThatRemain(t *testing.T) {
	for name, test := range map[string]struct {
		steps int
		build func(m *model) op.View
	}{
		"a chain that reuses its values": {1, func(m *model) op.View {
			x := m.input(8, 32)
			for range 5 {
				x = m.apply(op.Add, m.apply(op.Sin, x), x)
			}
			return x
		}},
		"expressions on both sides of a reduction": {1, func(m *model) op.View {
			x := m.apply(op.Exp, m.apply(op.Add, m.input(8, 32), m.input(32)))
			return m.apply(op.Div, x, m.sum(x))
		}},
		"a costly value that is broadcast": {2, func(m *model) op.View {
			return m.apply(op.Add, m.input(8, 32), m.apply(op.Sin, m.input(32)))
		}},
		"reductions along different axes": {2, func(m *model) op.View { return m.sum(m.norm(m.input(8, 32)).T()) }},
		"two feed-forward layers on one row": {4, func(m *model) op.View {
			return m.feedForward(m.feedForward(m.input(1, 32)))
		}},
		"two on many rows": {9, func(m *model) op.View { return m.feedForward(m.feedForward(m.input(4, 32))) }},
		"a product into a tensor": {1, func(m *model) op.View {
			dst := m.input(4, 16)
			m.Copy(dst, m.linear(m.input(4, 32), 16))
			return dst
		}},
		"a product into its own operand": {2, func(m *model) op.View {
			x := m.input(4, 32)
			m.Copy(x, m.linear(x, 32))
			return x
		}},
		"work that nothing reads": {1, func(m *model) op.View {
			m.sum(m.linear(m.input(4, 32), 16))
			return m.norm(m.input(4, 32))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			var m model
			if err := m.Try(name, func() { m.Keep(test.build(&m)) }); err != nil {
				t.Fatal(err)
			}
			planner.Optimize(&m.Plan, planner.Options{FuseProducts: true})
			if err := m.Plan.Validate(); err != nil || len(m.Plan.Steps) != test.steps {
				t.Errorf("%d steps remain, want %d; %v", len(m.Plan.Steps), test.steps, err)
			}
		})
	}
}
