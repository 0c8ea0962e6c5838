package backendtest

import (
	"math/rand/v2"
	"slices"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
)

// A new expression, dtype or layout costs a backend a kernel, and a new length seldom does.
// So the sweep is broad, with each sample of each operator in each dtype under one layout, and also
// deep, with every layout and length for a few operators that between them need every kind of kernel.
var (
	deepOperators = []string{
		"add", "copy", "sum", "argmax", "softmax", "layer_norm", "cumsum",
		"sort", "topk", "matmul", "linear", "gather", "scatter_add",
	}
	deepTypes = dtype.SetOf(dtype.U8, dtype.BF16, dtype.F32)
	// A specialization goes deep too, but for these, which it can only widen.
	eightBitFloats = dtype.SetOf(dtype.F8E4M3, dtype.F8E5M2)
)

// deepVariants bounds an operator's deep checks. Any more variants share as many checks as these would have.
const deepVariants = 4

// finiteOnly lists the operators whose results the rules leave open for some NaNs and infinities.
var finiteOnly = []string{"attention", "paged_attention", "quantized_linear", "sample"}

// summing lists the operators that get no extreme values. Whether their sums overflow
// depends on the order, and a chip's instruction for bf16 products may flush subnormals.
var summing = []string{"matmul", "gemm", "grouped_matmul", "conv", "conv_transpose", "avg_pool"}

// manyBlocks is more than the shorter dimensions of a GPU's grid hold.
const manyBlocks = 1<<16 + 3

// sweep returns a group for each operator in each of its dtypes that the device has.
func sweep(device *core.Device, seed uint64) []group {
	var deep, broad []group
	specializations := device.Specializations()
	for _, operator := range core.Operators() {
		special := specializedTypes(specializations, operator.Name())
		for t := range (operator.DTypes() & heldTypes(device)).Each() {
			s := newSweeper(device, operator, t, seed)
			if t.In(special&^eightBitFloats) || t.In(deepTypes) && slices.Contains(deepOperators, operator.Name()) {
				deep = append(deep, s.deep()...)
			}
			if checks := s.broad(); len(checks) > 0 {
				broad = append(broad, checks)
			}
		}
	}
	// The long groups go first, so that the workers end together.
	return append(deep, broad...)
}

// A sweeper chooses the checks of one operator in one dtype.
type sweeper struct {
	base     sampleRecipe
	variants int
	random   *rand.Rand
	// vector, warp and block are the device's widths, in elements or threads.
	vector, warp, block int
}

func newSweeper(device *core.Device, operator *core.Operator, t dtype.DType, seed uint64) *sweeper {
	info, _ := device.TypeMap().Lookup(t)
	limits := device.BlockPolicy().Limits()
	return &sweeper{
		base:     sampleRecipe{operator: operator, dtype: t, laidOut: allInputs, in: dense, out: dense, flavor: ordinary, seed: seed},
		variants: len(operator.Samples(t, 4, 8)),
		random:   newRandom(seed, operator.Name()+t.String()),
		vector:   max(info.VectorWidth, 1),
		warp:     max(limits.WarpWidth, 1),
		block:    max(limits.MaxThreads, 256), // a CPU's threads are few, but its tiles are as long
	}
}

// broad runs each variant under one layout and one length, with each flavor of values.
func (s *sweeper) broad() group {
	var checks group
	for variant := range s.variants {
		r := s.base
		r.variant, r.size = variant, size{3 + s.random.IntN(3), pick(s.random, around(s.warp, 2*s.warp, 3*s.vector))}
		r.in = pick(s.random, inputLayouts)
		checks = s.add(checks, r, ordinary, tied, special)
		if variant == 0 && !slices.Contains(summing, r.operator.Name()) {
			// Rows of one element keep sums from overflowing in one order and not in another.
			r.size, r.in = size{509, 1}, dense
			checks = s.add(checks, r, extreme)
		}
		for _, r.size = range []size{{0, 4}, {4, 0}} {
			checks = s.add(checks, r, ordinary)
		}
	}
	return checks
}

// deep returns a group for each variant: dense at every size, and in every layout at a few.
func (s *sweeper) deep() []group {
	var sizes []size
	for _, length := range append(around(2, s.vector, s.warp, s.warp*s.vector, s.block), s.block*s.vector+1, 1<<13) {
		sizes = append(sizes, size{1 + s.random.IntN(5), length})
	}
	for _, rows := range around(s.warp, 2*s.warp) {
		sizes = append(sizes, size{rows, pick(s.random, around(s.vector, s.warp, 128))})
	}
	// A backend may keep its best kernels, or a vendor's library, for problems that are large on every side.
	sizes = append(sizes, size{131, 515}, size{264, 256})
	var groups []group
	for variant := range s.variants {
		var checks group
		r := s.base
		r.variant = variant
		for _, r.size = range append(sizes, size{1, manyBlocks}, size{manyBlocks, 2}) {
			checks = s.add(checks, r, pick(s.random, []flavor{ordinary, ordinary, tied, special}))
		}
		for _, r.in = range inputLayouts[1:] {
			r.size, r.laidOut = pick(s.random, sizes), s.random.IntN(3)-1
			checks = s.add(checks, r, ordinary)
		}
		r.in, r.laidOut = dense, allInputs
		for _, r.out = range outputLayouts[1:] {
			r.size = pick(s.random, sizes)
			checks = s.add(checks, r, ordinary)
		}
		checks = slices.DeleteFunc(checks, func(check) bool { return s.random.IntN(s.variants) >= deepVariants })
		if len(checks) > 0 {
			groups = append(groups, checks)
		}
	}
	return groups
}

// add appends a check of r in each flavor, if the operator has a sample of that size.
func (s *sweeper) add(checks group, r sampleRecipe, flavors ...flavor) group {
	sample, ok := r.sample()
	if !ok {
		return checks
	}
	r.laidOut = min(r.laidOut, len(sample.Inputs)-1)
	for _, r.flavor = range flavors {
		if (r.flavor == special || r.flavor == extreme) && slices.Contains(finiteOnly, r.operator.Name()) {
			continue
		}
		checks = append(checks, recipeCheck{r})
	}
	return checks
}

// around returns each width with its neighbours, in order.
func around(widths ...int) []int {
	var lengths []int
	for _, width := range widths {
		lengths = append(lengths, max(width-1, 1), width, width+1)
	}
	slices.Sort(lengths)
	return slices.Compact(lengths)
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }
