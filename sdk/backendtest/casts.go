package backendtest

import (
	"context"
	"fmt"
	"math"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/internal/casefile"
)

// A castRecipe converts some values, and wants the reference's very bits.
type castRecipe struct {
	values *casefile.Array
	to     dtype.DType
}

func castChecks(seed uint64) []group {
	var groups []group
	for from := range dtype.All.Each() {
		values, targets := castValues(from, seed), dtype.All
		if from.In(dtype.Complexes) {
			targets = dtype.Complexes
		}
		for to := range targets.Each() {
			groups = append(groups, group{recipeCheck{castRecipe{values, to}}})
		}
	}
	return groups
}

func (r castRecipe) name() string { return fmt.Sprintf("casts/%v/%v", r.values.DType, r.to) }

func (r castRecipe) try(ctx context.Context, w *worker) (err error) {
	c := &casefile.Case{Name: r.name(), Op: "cast", Attrs: fmt.Appendf(nil, `{"to":"%v"}`, r.to), Inputs: []*casefile.Array{r.values}}
	if c.Want, err = evaluate(ctx, w.reference, c); err != nil {
		return fmt.Errorf("on the reference: %w", err)
	}
	return fileCheck{Case: c, builtIn: true}.run(ctx, w)
}

// smaller returns each half of the values.
func (r castRecipe) smaller() []recipe {
	count, t := r.values.Len(), r.values.DType
	if count < 2 {
		return nil
	}
	half := count / 2
	return []recipe{
		castRecipe{&casefile.Array{DType: t, Shape: []int{half}, Data: r.values.Data[:half*t.Size()]}, r.to},
		castRecipe{&casefile.Array{DType: t, Shape: []int{count - half}, Data: r.values.Data[half*t.Size():]}, r.to},
	}
}

// castValues returns every value of a dtype of up to 16 bits. Of a wider one it returns
// the values at which some cast rounds or saturates another way, and their neighbours.
func castValues(t dtype.DType, seed uint64) *casefile.Array {
	var values []uint64
	switch width := 8 * t.Real().Size(); {
	case t == dtype.Bool:
		values = []uint64{0, 1}
	case width <= 16:
		for bits := range uint64(1) << width {
			values = append(values, bits)
		}
	case t.In(dtype.Integers):
		values = integerEdges(width)
	default:
		values = floatEdges(t.Real())
	}
	if t.Real().Size() > 2 {
		random := newRandom(seed, t.String())
		for range 1024 {
			values = append(values, random.Uint64())
		}
	}
	a := casefile.NewArray(t, len(values)*t.Real().Size()/t.Size())
	parts := a.Parts()
	for place := range parts.Len() {
		parts.SetBits(place, values[place])
	}
	return a
}

// precisions is the significant bits of each float dtype.
var precisions = map[dtype.DType]int{
	dtype.F8E5M2: 3, dtype.F8E4M3: 4, dtype.BF16: 8, dtype.F16: 11, dtype.F32: 24, dtype.F64: 53,
}

// integerEdges returns the powers of two, and above each the first two ties of every float dtype.
func integerEdges(width int) []uint64 {
	var values []uint64
	for power := range width {
		for t := range dtype.Floats.Each() {
			half := uint64(1) << power >> precisions[t]
			for _, edge := range []uint64{1 << power, 1<<power + half, 1<<power + 3*half} {
				values = append(values, edge-1, edge, edge+1, 1-edge, -edge, -edge-1)
			}
		}
	}
	return values
}

// floatEdges returns the powers of two that a narrower dtype reaches, and the ties on each side of them.
func floatEdges(t dtype.DType) []uint64 {
	edges := []float64{0, math.Inf(1), 448, 464}
	for power := -151; power <= 128; power++ {
		for narrow := range (dtype.Floats &^ dtype.SetOf(dtype.F64)).Each() {
			half := math.Ldexp(1, -precisions[narrow])
			edges = append(edges, math.Ldexp(1+half, power), math.Ldexp(1+3*half, power), math.Ldexp(2-half, power))
		}
		edges = append(edges, math.Ldexp(1, power), math.Ldexp(1.5, power))
	}
	var values []uint64
	scalar, sign := casefile.NewArray(t), uint64(1)<<(8*t.Size()-1)
	for _, edge := range edges {
		scalar.SetFloat(0, edge)
		for _, bits := range []uint64{scalar.Bits(0) - 1, scalar.Bits(0), scalar.Bits(0) + 1} {
			values = append(values, bits, bits^sign)
		}
	}
	return values
}
