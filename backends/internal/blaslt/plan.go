package blaslt

import (
	"cmp"
	"math"
	"unsafe"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// A plan is a product as the library sees it. The library is column-major, so it
// computes Outᵀ = Bᵀ·Aᵀ: its first operand is our B, and a row-major matrix is not transposed.
type plan struct {
	*Products
	step *op.MatMul

	operation    handle
	a, b, c, out handle
	bias         bool   // C goes in by the epilogue
	alpha, beta  uint64 // the bits of a number of the sums' dtype

	// algorithms is by the operands' alignment, which only a run shows. It holds nil where the library has none.
	algorithms map[int]*Algorithm
	fallback   sdk.Kernel
}

// prepare returns the library's kernel for a product that needs no rewrite, if it has one.
func (p *Products) prepare(m *op.MatMul) (_ sdk.Kernel, ok bool) {
	if _, ok := p.numbers.Elements[m.A.DType]; !ok {
		return sdk.Kernel{}, false
	}
	plain := p.newPlan(m, false)
	if plain == nil {
		return sdk.Kernel{}, false
	}
	kernel := sdk.Kernel{Name: "blaslt", Run: plain.run, Release: plain.release}
	// The bias epilogue is faster than a C whose rows repeat, but on unaligned rows it rounds the product before it adds.
	if !p.isBias(m) || !wholeUnits(m.A) || !wholeUnits(m.B) || !wholeUnits(m.Out) {
		return kernel, true
	}
	if fused := p.newPlan(m, true); fused != nil {
		kernel.Run = func(operands []sdk.Ptr, scratch sdk.Ptr) error {
			if alignmentOf(operands) == rowAlignment {
				return fused.run(operands, scratch)
			}
			return plain.run(operands, scratch)
		}
		kernel.Release = func() { fused.release(); plain.release() }
	}
	return kernel, true
}

// newPlan returns nil if the library has no algorithm.
func (p *Products) newPlan(m *op.MatMul, bias bool) *plan {
	pl := &plan{Products: p, step: m, bias: bias, algorithms: map[int]*Algorithm{}}
	if pl.describe() != 0 || pl.algorithm(rowAlignment) == nil {
		pl.release()
		return nil
	}
	return pl
}

// wholeUnits reports whether the lines of a matrix, which run either way, start and end on aligned addresses.
func wholeUnits(v op.View) bool {
	if !rowMajor(v) {
		v = v.T()
	}
	return aligned(v) && v.Length(-1)%unit(v.DType) == 0
}

// alignmentOf returns the largest power of two up to rowAlignment that divides all the addresses.
func alignmentOf(operands []sdk.Ptr) int {
	bits := operands[0] | operands[1] | operands[2] | operands[3] | rowAlignment
	return int(bits & -bits)
}

func (pl *plan) describe() (status int32) {
	m, numbers, sums := pl.step, pl.numbers, pl.step.A.DType.Wide()
	compute := numbers.Compute[sums]
	if m.TF32 && m.A.DType == dtype.F32 {
		compute = numbers.ComputeTF32
	}
	if status := pl.api.CreateOperation(&pl.operation, compute, numbers.Elements[sums]); status != 0 {
		return status
	}
	pl.alpha = scalar(m.Alpha, sums)
	addend := m.Out
	if pl.bias {
		// The choice of algorithm looks at the bias's address, so it gets an aligned one for now.
		status = cmp.Or(pl.setOperation(numbers.Epilogue, EpilogueBias), pl.setBias(pl.workspace))
	} else if m.C.Present() {
		addend, pl.beta = m.C, scalar(m.Beta, sums)
	}
	return cmp.Or(status,
		pl.describeFactor(&pl.b, m.B, numbers.TransposeA), pl.describeFactor(&pl.a, m.A, numbers.TransposeB),
		pl.describeMatrix(&pl.c, addend), pl.describeMatrix(&pl.out, m.Out))
}

func (pl *plan) setOperation(attribute, value int32) int32 {
	return set(pl.api.SetOperation, pl.operation, attribute, value)
}

func (pl *plan) setBias(bias sdk.Ptr) int32 {
	return set(pl.api.SetOperation, pl.operation, pl.numbers.BiasPointer, bias)
}

func (pl *plan) describeFactor(layout *handle, v op.View, transpose int32) int32 {
	if rowMajor(v) {
		return pl.describeMatrix(layout, v)
	}
	return cmp.Or(pl.describeMatrix(layout, v.T()), pl.setOperation(transpose, pl.numbers.Transposed))
}

func (pl *plan) describeMatrix(layout *handle, v op.View) int32 {
	status := pl.api.CreateLayout(layout, pl.numbers.Elements[v.DType], v.Length(-1), v.Length(-2), v.Stride(-2))
	if status != 0 || v.Length(-3) == 1 {
		return status
	}
	return cmp.Or(
		set(pl.api.SetLayout, *layout, pl.numbers.LayoutBatchCount, int32(v.Length(-3))),
		set(pl.api.SetLayout, *layout, pl.numbers.LayoutBatchStride, int64(v.Stride(-3))))
}

func scalar(x float64, t dtype.DType) uint64 {
	switch t {
	case dtype.F64:
		return math.Float64bits(x)
	case dtype.F32:
		return uint64(math.Float32bits(float32(x)))
	default:
		return uint64(uint32(int32(x)))
	}
}

// algorithm takes the library's first choice and times nothing, so that every process gets the same bits.
func (pl *plan) algorithm(alignment int) *Algorithm {
	if known, ok := pl.algorithms[alignment]; ok {
		return known
	}
	var preference handle
	if pl.api.CreatePreference(&preference) != 0 {
		return nil
	}
	defer pl.api.DestroyPreference(preference)
	status := set(pl.api.SetPreference, preference, PreferenceWorkspace, uint64(workspaceBytes))
	for attribute, value := range pl.numbers.Preferences {
		status = cmp.Or(status, set(pl.api.SetPreference, preference, attribute, value))
	}
	for _, attribute := range pl.numbers.AlignmentPreferences {
		status = cmp.Or(status, set(pl.api.SetPreference, preference, attribute, uint32(alignment)))
	}
	best, found := new(Algorithm), int32(0)
	if status != 0 || pl.api.Choose(pl.library, pl.operation, pl.b, pl.a, pl.c, pl.out, preference, 1, best, &found) != 0 || found == 0 {
		best = nil
	}
	pl.algorithms[alignment] = best
	return best
}

func (pl *plan) run(operands []sdk.Ptr, _ sdk.Ptr) error {
	a, b, c, out := operands[0], operands[1], operands[2], operands[3]
	if pl.bias {
		if err := check("setting a bias", pl.setBias(c)); err != nil {
			return err
		}
	}
	if pl.bias || c == 0 {
		c = out // with a beta of zero it is not read
	}
	algorithm := pl.algorithm(alignmentOf(operands))
	if algorithm == nil {
		return pl.runGeneric(operands)
	}
	err := check("multiplying", pl.api.Multiply(pl.library, pl.operation,
		unsafe.Pointer(&pl.alpha), b, pl.b, a, pl.a, unsafe.Pointer(&pl.beta), c, pl.c, out, pl.out,
		algorithm, pl.workspace, workspaceBytes, pl.stream))
	if err != nil {
		pl.giveWay(err)
		return pl.runGeneric(operands)
	}
	return nil
}

// runGeneric serves a run that the library refuses, as for want of alignment. Its scratch is the idle workspace.
func (pl *plan) runGeneric(operands []sdk.Ptr) (err error) {
	if pl.fallback.Run == nil {
		if pl.fallback, err = pl.generic.MatMul(pl.step); err != nil {
			return err
		}
	}
	if pl.fallback.Scratch > workspaceBytes {
		return op.Errorf(op.ErrUnsupported, "a product this large needs operands that start at a multiple of %d bytes", rowAlignment)
	}
	return pl.fallback.Run(operands, pl.workspace)
}

func (pl *plan) release() {
	for _, layout := range []handle{pl.a, pl.b, pl.c, pl.out} {
		if layout != 0 {
			pl.api.DestroyLayout(layout)
		}
	}
	if pl.operation != 0 {
		pl.api.DestroyOperation(pl.operation)
	}
	if pl.fallback.Release != nil {
		pl.fallback.Release()
	}
}
