package blaslt

import (
	"errors"
	"math"
	"slices"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

const (
	// With fewer multiplications than this, a product takes less time than the library's call does.
	leastWork = 1 << 21
	// The library's fast kernels need rows that start at multiples of this many bytes.
	rowAlignment = 16
	// When every side is this long, a copy that aligns the rows costs less than it saves.
	leastPaddedSide = 256
	// A batch axis of at most this length becomes a call for each index, and a longer one a copy.
	mostCalls = 16
)

// MatMul implements [sdk.Primitives].
func (p *Products) MatMul(m *op.MatMul) (sdk.Kernel, error) {
	if !worthwhile(m) {
		return p.generic.MatMul(m)
	}
	if err := p.start(); errors.Is(err, core.ErrOutOfMemory) {
		return sdk.Kernel{}, err // rather than leave a slow kernel in a plan that outlasts the shortage
	} else if err != nil {
		p.giveWay(err)
		return p.generic.MatMul(m)
	}
	if rewrite := p.rewriteFor(m); rewrite != nil {
		return p.compose(m, rewrite)
	}
	if kernel, ok := p.prepare(m); ok {
		return kernel, nil
	}
	if isFP8(m.A) {
		return p.compose(m, throughF16)
	}
	return p.generic.MatMul(m)
}

// worthwhile reports whether a product is large, and has no vector for a side, which only streams memory.
func worthwhile(m *op.MatMul) bool {
	return shortestSide(m) > 1 && work(m) >= leastWork && max(slices.Max(m.A.Shape), m.B.Length(-1)) <= math.MaxInt32
}

func work(m *op.MatMul) float64 { return float64(m.Out.Elements()) * float64(m.A.Length(-1)) }

func shortestSide(m *op.MatMul) int { return min(m.A.Length(-2), m.A.Length(-1), m.B.Length(-1)) }

func isFP8(v op.View) bool { return v.DType == dtype.F8E4M3 || v.DType == dtype.F8E5M2 }

// A rewrite adds the steps of a product, among them products that are nearer to what the library takes.
type rewrite func(b *op.Builder, m op.MatMul)

func (p *Products) compose(m *op.MatMul, rewrite rewrite) (sdk.Kernel, error) {
	return sdk.Compose(p.device, m, func(b *op.Builder, operands []op.View) {
		product := *m
		product.A, product.B, product.C, product.Out = operands[0], operands[1], operands[2], operands[3]
		rewrite(b, product)
	})
}

// rewriteFor returns nil if the library takes a product as it is.
func (p *Products) rewriteFor(m *op.MatMul) rewrite {
	// Products of bytes are implemented only with k along memory, in aligned rows.
	bytes := m.A.DType.Size() == 1
	alignRows := bytes || shortestSide(m) >= leastPaddedSide
	byRows := func(v op.View) bool {
		return rowMajor(v) && (aligned(v) || !alignRows)
	}
	either := func(v op.View) bool { return byRows(v) || !bytes && byRows(v.T()) }
	switch batches := m.Out.Shape[0]; {
	case isFP8(m.A) && !m.TF32: // fp8 tensor cores keep fewer bits of a sum than f32 does
		return throughF16
	case m.Out.Rank() > 3 && batches <= mostCalls && work(m) >= float64(batches*mostCalls*leastWork):
		return eachOuterBatch
	case m.Out.Rank() > 3:
		return mergeBatches
	case rowMajor(m.Out.T()):
		return transpose
	case alignRows && m.A.Length(-1)%unit(m.A.DType) != 0:
		return padDepth
	case !either(m.A):
		return func(b *op.Builder, m op.MatMul) { m.A = packed(b, m.A); b.MatMul(m) }
	case !either(m.B.T()):
		return func(b *op.Builder, m op.MatMul) { m.B = packed(b, m.B.T()).T(); b.MatMul(m) }
	case !byRows(m.Out) || isFP8(m.Out) || m.C.Present() && m.C.DType != m.Out.DType:
		return finishInMap
	case m.C.Present() && !p.isBias(m) && !byRows(m.C):
		return func(b *op.Builder, m op.MatMul) { m.C = packed(b, m.C); b.MatMul(m) }
	case alignRows && m.Out.Length(-1) > unit(m.A.DType) && m.Out.Length(-1)%unit(m.A.DType) != 0:
		return splitColumns
	default:
		return nil
	}
}

// rowMajor reports whether a batch of matrices has rows that lie along memory and do not overlap.
func rowMajor(v op.View) bool {
	return v.Stride(-1) == 1 && v.Stride(-2) >= v.Length(-1) && v.Stride(-2) <= math.MaxInt32 && batchStride(v) >= 0
}

func aligned(v op.View) bool { return (v.Stride(-2)|batchStride(v))*v.DType.Size()%rowAlignment == 0 }

func batchStride(v op.View) int {
	if v.Length(-3) == 1 {
		return 0
	}
	return v.Stride(-3)
}

// isBias reports whether C is one row that the library can add to all. It has no f32 bias for fp8.
func (p *Products) isBias(m *op.MatMul) bool {
	return p.numbers.TakesBias && m.C.Present() && !isFP8(m.A) && m.Beta == 1 && m.C.Stride(-1) == 1 && m.C.Stride(-2) == 0 && batchStride(m.C) == 0
}

// padded returns a temporary with aligned rows.
func padded(b *op.Builder, t dtype.DType, shape []int) op.View {
	last := len(shape) - 1
	return b.New(t, roundedUp(t, shape)...).Slice(last, 0, shape[last], 1)
}

// unit is the elements in rowAlignment bytes.
func unit(t dtype.DType) int { return rowAlignment / t.Size() }

// roundedUp returns a shape whose rows are whole units.
func roundedUp(t dtype.DType, shape []int) []int {
	last, wider := len(shape)-1, slices.Clone(shape)
	wider[last] = (shape[last] + unit(t) - 1) / unit(t) * unit(t)
	return wider
}

// once drops the repeats of a matrix that a batch shares.
func once(v op.View) op.View {
	if batchStride(v) == 0 {
		return v.Slice(-3, 0, 1, 1)
	}
	return v
}

// packed returns a padded copy of a batch of matrices.
func packed(b *op.Builder, v op.View) op.View { return copied(b, once(v), v.DType) }

func copied(b *op.Builder, v op.View, t dtype.DType) op.View {
	result := padded(b, t, v.Shape)
	b.Copy(result, v)
	return result
}

// padDepth lengthens the inner axis with zeros, since the fast kernels take only whole units.
func padDepth(b *op.Builder, m op.MatMul) {
	withZeros := func(v op.View) op.View {
		result, depth := b.New(v.DType, roundedUp(v.DType, v.Shape)...), v.Length(-1)
		b.Copy(result.Slice(2, 0, depth, 1), v)
		b.Fill(result.Slice(2, depth, result.Length(-1)-depth, 1), op.Scalar{})
		return result
	}
	m.A, m.B = withZeros(once(m.A)), withZeros(once(m.B.T())).T()
	b.MatMul(m)
}

// splitColumns leaves only the columns past the last whole unit to a slow kernel.
func splitColumns(b *op.Builder, m op.MatMul) {
	columns := m.Out.Length(-1)
	whole := columns - columns%unit(m.A.DType)
	for _, span := range [][2]int{{0, whole}, {whole, columns - whole}} {
		part := withViews(m, func(v op.View) op.View { return v.Slice(2, span[0], span[1], 1) })
		part.A = m.A
		b.MatMul(part)
	}
}

func eachOuterBatch(b *op.Builder, m op.MatMul) {
	for i := range m.Out.Shape[0] {
		b.MatMul(withViews(m, func(v op.View) op.View { return v.At(0, i) }))
	}
}

// mergeBatches copies the operands into temporaries, whose batch axes step evenly.
func mergeBatches(b *op.Builder, m op.MatMul) {
	m.A, m.B = copied(b, m.A, m.A.DType), copied(b, m.B.T(), m.B.DType).T()
	if m.C.Present() || !m.Out.Dense() {
		finishInMap(b, m)
		return
	}
	b.MatMul(m)
}

// transpose uses (AB)ᵀ = BᵀAᵀ.
func transpose(b *op.Builder, m op.MatMul) {
	m.A, m.B = m.B, m.A
	b.MatMul(withViews(m, op.View.T))
}

func withViews(m op.MatMul, change func(op.View) op.View) op.MatMul {
	m.A, m.B, m.Out = change(m.A), change(m.B), change(m.Out)
	if m.C.Present() {
		m.C = change(m.C)
	}
	return m
}

// finishInMap leaves the product in a temporary, from which a map adds C and stores Out. It still rounds once.
func finishInMap(b *op.Builder, m op.MatMul) {
	t := m.Out.DType
	if m.C.Present() || isFP8(m.Out) {
		t = t.Wide()
	}
	product := padded(b, t, m.Out.Shape)
	b.MatMul(op.MatMul{A: m.A, B: m.B, Out: product, Alpha: m.Alpha, TF32: m.TF32})
	loop := b.Loop(m.Out.Shape)
	result := loop.Load(product)
	if m.C.Present() {
		result = result.Add(loop.Load(m.C).Mul(result.Param(m.Beta)))
	}
	loop.Store(m.Out, result)
	loop.End()
}

// throughF16 serves a chip or a shape that has no fp8 product. Every fp8 value is an f16.
func throughF16(b *op.Builder, m op.MatMul) {
	m.A, m.B = copied(b, once(m.A), dtype.F16), copied(b, once(m.B.T()), dtype.F16).T()
	b.MatMul(m)
}
