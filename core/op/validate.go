package op

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/core/dtype"
)

// Validate reports a plan whose steps are malformed, or reach outside a buffer
// of known size. A backend checks each plan before it trusts it.
func (p *Plan) Validate() error {
	for _, buffer := range p.Buffers {
		if buffer.Role < Argument || buffer.Role > Fault || buffer.Bytes < 0 || buffer.Bytes > MaxBytes ||
			buffer.Role == Fault && buffer.Bytes != dtype.I32.Size() {
			return fmt.Errorf("plan %s: bad buffer %+v", p.Name, buffer)
		}
	}
	var err error
	Walk(p.Steps, func(step Step) {
		if err == nil {
			err = p.validateStep(step)
		}
	})
	if err != nil {
		return fmt.Errorf("plan %s: %w", p.Name, err)
	}
	return nil
}

func (p *Plan) validateStep(step Step) error {
	if step == nil {
		return errors.New("missing step")
	}
	_, isCall := step.(*Call)
	for _, view := range Views(step) {
		if !view.Present() {
			continue
		}
		if err := p.validateView(*view); err != nil {
			return err
		}
		if !isCall && view.Elements() == 0 {
			return fmt.Errorf("empty operand %v", view)
		}
	}
	return step.validate()
}

func (p *Plan) validateView(v View) error {
	if !v.DType.In(dtype.All) || v.Buffer < 0 || int(v.Buffer) >= len(p.Buffers) || !v.Bounded() {
		return fmt.Errorf("malformed view %v", v)
	}
	start, end := v.Reach()
	if buffer := p.Buffers[v.Buffer]; buffer.Role != Argument && (start < 0 || end > buffer.Bytes) {
		return fmt.Errorf("view %v reaches bytes %d to %d of a buffer of %d", v, start, end, buffer.Bytes)
	}
	return nil
}

// Bounded reports whether Reach is safe from overflow. A step's view may have
// more axes and elements than a tensor, since steps split and repeat axes.
func (v View) Bounded() bool {
	within := func(n, limit int) bool { return -limit <= n && n <= limit }
	if len(v.Strides) != v.Rank() || v.Rank() > maxStepRank || !within(v.Offset, 2*MaxElements) {
		return false
	}
	room := maxStepElements
	for axis, length := range v.Shape {
		if length < 0 || length > 1 && !within(v.Strides[axis], 2*MaxElements/(length-1)) {
			return false
		}
		room /= max(length, 1)
	}
	return room > 0
}

const (
	maxStepRank     = MaxRank + 8
	maxStepElements = 1 << 62
)

func require(ok bool, step string) error {
	if ok {
		return nil
	}
	return errors.New("malformed " + step)
}

func converts(from, to dtype.DType) bool { return from == to || DirectCast(from, to) }

func (s *Scan) validate() error {
	return require((s.Combine == Add || s.Combine == Mul) && s.Accumulator.In(numbers) &&
		converts(s.In.DType, s.Accumulator) && converts(s.Accumulator, s.Out.DType) &&
		s.In.Rank() >= 2 && slices.Equal(s.In.Shape, s.Out.Shape), "scan")
}

func (m *MatMul) validate() error {
	rank, in := m.Out.Rank(), m.A.DType
	if rank < 3 || m.A.Rank() != rank {
		return require(false, "matmul")
	}
	isResult := func(v View) bool {
		return slices.Equal(v.Shape, m.Out.Shape) && (v.DType == in.Wide() || v.DType == in && in != dtype.I8)
	}
	k := m.A.Length(-1)
	return require((in.In(dtype.Floats) || in == dtype.I8 && m.Alpha == 1 && !m.C.Present()) && m.B.DType == in &&
		slices.Equal(m.A.Shape, with(m.Out.Shape, rank-1, k)) && slices.Equal(m.B.Shape, with(m.Out.Shape, rank-2, k)) &&
		isResult(m.Out) && (!m.C.Present() || isResult(m.C)), "matmul")
}

func (s *Sort) validate() error {
	rank := s.In.Rank()
	return require(rank >= 2 && s.Values.Rank() == rank && s.Values.Length(-1) <= s.In.Length(-1) &&
		slices.Equal(s.In.Shape[:rank-1], s.Values.Shape[:rank-1]) && slices.Equal(s.Values.Shape, s.Indices.Shape) &&
		s.In.DType.In(dtype.Reals) && s.Values.DType == s.In.DType && s.Indices.DType == dtype.I64, "sort")
}

func (s *ScatterAdd) validate() error {
	return require(s.Indices.Rank() == 1 && s.Into.Rank() == 3 && s.Indices.DType.In(dtype.Indices) &&
		slices.Equal(s.Updates.Shape, with(s.Into.Shape, 1, s.Indices.Shape[0])) &&
		s.Into.DType.In(numbers) && s.Updates.DType.Wide() == s.Into.DType, "scatter_add")
}

func (c *Call) validate() error {
	return require(len(c.Outputs) > 0 && (!c.Fault.Present() || c.Fault.DType == dtype.I32), "call")
}

func (m *Map) validate() error {
	if len(m.Shape) == 0 || len(m.Shape) == 1 && m.Reduces() || len(m.Stores) == 0 || len(m.Stores) != len(m.Outputs) || !m.WithinLimits() {
		return require(false, "map")
	}
	for id, node := range m.Nodes {
		undefined := func(arg NodeID) bool { return arg < 0 || int(arg) >= id }
		if !node.DType.In(node.Code.Gives()) || slices.ContainsFunc(node.Arguments(), undefined) || !m.wellTyped(node) {
			return fmt.Errorf("malformed node %d: %+v", id, node)
		}
	}
	for i, store := range m.Stores {
		if !m.nodeIn(store.Value, dtype.SetOf(m.Outputs[i].DType)) || !m.fits(m.Outputs[i], store.Indexed) ||
			store.Indexed && !m.nodeIn(store.Index, dtype.Indices) {
			return fmt.Errorf("malformed store to %v", m.Outputs[i])
		}
	}
	return nil
}

func (m *Map) nodeIn(id NodeID, types dtype.Set) bool {
	return id >= 0 && int(id) < len(m.Nodes) && m.Nodes[id].DType.In(types)
}

func (m *Map) fits(v View, indexed bool) bool {
	if indexed {
		return v.Rank() == len(m.Shape)+1 && slices.Equal(v.Shape[:len(m.Shape)], m.Shape)
	}
	return slices.Equal(v.Shape, m.Shape)
}

func (m *Map) wellTyped(n Node) bool {
	var arg [3]dtype.DType
	for i, id := range n.Arguments() {
		arg[i] = m.Nodes[id].DType
	}
	switch n.Code {
	case Const:
		return true
	case Param:
		return n.Imm < uint64(len(m.Params))
	case Load, Gather:
		return n.Imm < uint64(len(m.Inputs)) && m.Inputs[n.Imm].DType == n.DType &&
			m.fits(m.Inputs[n.Imm], n.Code == Gather) && (n.Code == Load || arg[0].In(dtype.Indices))
	case Count:
		return n.Imm < uint64(len(m.Counters)) && len(m.Counters[n.Imm].Strides) == len(m.Shape)
	case Cast:
		return DirectCast(arg[0], n.DType)
	case Bitcast:
		return arg[0].In(Bitcast.Gives()) && arg[0].Size() == n.DType.Size()
	case Real, Imag:
		return arg[0] == n.DType.Complex()
	case Complex:
		return arg[0] == n.DType.Real() && arg[1] == arg[0]
	case Select:
		return arg == [3]dtype.DType{dtype.Bool, n.DType, n.DType}
	case Eq, Ne, Lt, Le:
		return arg[0].In(numbers) && arg[1] == arg[0]
	case ArgMax, ArgMin:
		return arg[0].In(numbers)
	default:
		return arg[0] == n.DType && (n.Code.Arity() == 1 || arg[1] == n.DType)
	}
}
