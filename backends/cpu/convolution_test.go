package cpu_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/tenon/tenon/backends/cpu/internal/isa"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/gputest"
)

// A convolutionCase draws one over one axis as one over two, of which the first does nothing.
type convolutionCase struct {
	flat, transposed                             bool
	batch, groups, channels, filters             int // the last two in a group
	size, taps, stride, padding, dilation, sizes [2]int
}

func (d dice) convolution() convolutionCase {
	for {
		c := convolutionCase{
			flat: d.IntN(3) == 0, transposed: d.IntN(3) == 0,
			batch: oneOf(d, 1, 2), groups: oneOf(d, 1, 1, 3), channels: oneOf(d, 1, 1, 2, 5, 70), filters: oneOf(d, 1, 1, 2, 3, 4, 5, 8),
		}
		pair := func(first int, choices ...int) [2]int {
			if !c.flat {
				first = oneOf(d, choices...)
			}
			return [2]int{first, oneOf(d, choices...)}
		}
		c.size, c.taps, c.stride = pair(1, 1, 2, 7, 20, 70, 300, 4500), pair(1, 1, 3, 4), pair(1, 1, 1, 2, 3)
		c.padding, c.dilation = pair(0, 0, 1, 3, 70), pair(1, 1, 1, 2)
		for i := range c.sizes {
			span := (c.taps[i]-1)*c.dilation[i] + 1
			if c.sizes[i] = (c.size[i] + 2*c.padding[i] - span + c.stride[i]) / c.stride[i]; c.transposed {
				c.sizes[i] = (c.size[i]-1)*c.stride[i] + span - 2*c.padding[i]
			}
		}
		if min(c.sizes[0], c.sizes[1]) > 0 && max(c.size[0]*c.size[1], c.sizes[0]*c.sizes[1])*c.groups*c.channels*c.filters <= 150_000 {
			return c
		}
	}
}

// want works out the result from the definition.
func (c convolutionCase) want(x, weights, bias []float64) []float64 {
	// A transposed convolution has the same pairs of places, with their roles exchanged.
	few, many := c.sizes, c.size
	if c.transposed {
		few, many = many, few
	}
	inputs, outputs, taps := c.size[0]*c.size[1], c.sizes[0]*c.sizes[1], c.taps[0]*c.taps[1]
	want := make([]float64, c.batch*c.groups*c.filters*outputs)
	for n := range want {
		if bias != nil {
			want[n] = bias[n/outputs%(c.groups*c.filters)]
		}
	}
	for plane := range len(want) / outputs {
		stack, filter := plane/c.filters, plane%c.filters
		for n := range c.channels * taps * few[0] * few[1] {
			from, channel, tap := n/(c.channels*taps), n/taps%c.channels, n%taps
			i := from/few[1]*c.stride[0] - c.padding[0] + tap/c.taps[1]*c.dilation[0]
			j := from%few[1]*c.stride[1] - c.padding[1] + tap%c.taps[1]*c.dilation[1]
			in, out, kernel := i*many[1]+j, from, (stack%c.groups*c.filters+filter)*c.channels+channel
			if c.transposed {
				in, out, kernel = out, in, (stack%c.groups*c.channels+channel)*c.filters+filter
			}
			if 0 <= i && i < many[0] && 0 <= j && j < many[1] {
				want[plane*outputs+out] += weights[kernel*taps+tap] * x[(stack*c.channels+channel)*inputs+in]
			}
		}
	}
	return want
}

// The operands are small integers, so every order of sums is exact.
func TestConvolution(t *testing.T) {
	r, d := newRig(t), newDice()
	one, two := [2]int{1, 1}, [2]int{2, 2}
	// With many filters the kernel takes only geometries that waste few lanes.
	cases := []convolutionCase{
		{batch: 1, groups: 1, channels: 40, filters: 23, size: [2]int{20, 20}, taps: [2]int{3, 3}, stride: one, padding: one, dilation: one, sizes: [2]int{20, 20}},
		{transposed: true, batch: 1, groups: 2, channels: 9, filters: 13, size: [2]int{9, 30}, taps: [2]int{4, 4}, stride: two, padding: one, dilation: one, sizes: [2]int{18, 60}},
	}
	for range 400 {
		cases = append(cases, d.convolution())
	}
	taken := 0
	for i, c := range cases {
		in, first := oneOf(d, dtype.F32, dtype.F32, dtype.F16), map[bool]int{true: 1}[c.flat]
		shaped := func(a, b int, spatial [2]int) []int { return append([]int{a, b}, spatial[first:]...) }
		operator, kernels := "conv", shaped(c.groups*c.filters, c.channels, c.taps)
		if c.transposed {
			operator, kernels = "conv_transpose", shaped(c.groups*c.channels, c.filters, c.taps)
		}
		x, weight := d.tensor(in, shaped(c.batch, c.groups*c.channels, c.size)...).Fill(d.integers(5)), d.tensor(in, kernels...).Fill(d.integers(5))
		if c.transposed && i%2 == 1 {
			// Only the outputs that this weight reaches are not finite.
			values := weight.Values()
			values[d.IntN(len(values))] = math.Inf(1)
			weight.Fill(func(i int) float64 { return values[i] })
		}
		bias := oneOf(d, tensor{}, gputest.NewTensor(in, gputest.Scrambled, c.groups*c.filters).Fill(d.integers(5)))
		attrs, err := json.Marshal(core.Convolution{Stride: c.stride[first:], Padding: c.padding[first:], Dilation: c.dilation[first:], Groups: c.groups})
		gputest.Check(t, err)

		call, operands := callOf(operator, string(attrs), gputest.NewTensor(in, gputest.Dense, shaped(c.batch, c.groups*c.filters, c.sizes)...), x, weight, bias)
		if _, err := specialize(r[isa.Go][0], call); i > 1 && errors.Is(err, core.ErrUnsupported) {
			continue
		}
		taken++
		want := c.want(x.Values(), weight.Values(), bias.Values())
		r.run(t, fmt.Sprint(operator, x.View, x.Strides, weight.View, string(attrs)), call, operands, func(name string, got []tensor) {
			gputest.Near(t, name, got[3].Values(), want, 0)
		})
	}
	if taken < len(cases)/3 {
		t.Errorf("the kernel took only %d of %d cases", taken, len(cases))
	}
}

// A patch would be mostly inputs that no tap of its outputs reads.
func TestSparseConvolutionsAreLeftToTheComposition(t *testing.T) {
	for attrs, shapes := range map[string][3][]int{
		`{"groups": 1}`:                        {{4096, 64, 1, 1}, {8, 64, 1, 1}, {4096, 8, 1, 1}},
		`{"groups": 1, "stride": [32, 32]}`:    {{1, 1, 4096, 4096}, {1, 1, 2, 2}, {1, 1, 128, 128}},
		`{"groups": 1, "dilation": [2000, 1]}`: {{1, 1, 2010, 256}, {1, 1, 2, 1}, {1, 1, 10, 256}},
	} {
		dense := func(i int) op.View {
			return op.View{DType: dtype.F32, Shape: shapes[i], Strides: op.DenseStrides(shapes[i])}
		}
		call := &op.Call{Operator: "conv", Attrs: []byte(attrs), Inputs: []op.View{dense(0), dense(1), {}}, Outputs: []op.View{dense(2)}}
		if _, err := specialize(openProcessor(t), call); !errors.Is(err, core.ErrUnsupported) {
			t.Errorf("%s: got %v", attrs, err)
		}
	}
}
