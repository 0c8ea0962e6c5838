package gpu_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/gputest"
	"github.com/tenon/tenon/sdk/gpu"
)

// A depthwiseAxis is a kernel's way along one axis.
type depthwiseAxis struct{ inputs, taps, stride, dilation, padding int }

func (a depthwiseAxis) outputs() int {
	return (a.inputs+2*a.padding-(a.taps-1)*a.dilation-1)/a.stride + 1
}

type depthwiseCase struct {
	dtype                       dtype.DType
	layout                      gputest.Layout
	batch, channels, multiplier int
	axes                        []depthwiseAxis
}

func (c depthwiseCase) shapes() (x, weight, out []int, attrs string) {
	x, weight, out = []int{c.batch, c.channels}, []int{c.channels * c.multiplier, 1}, []int{c.batch, c.channels * c.multiplier}
	g := core.Convolution{Groups: c.channels}
	for _, a := range c.axes {
		x, weight, out = append(x, a.inputs), append(weight, a.taps), append(out, a.outputs())
		g.Stride, g.Dilation, g.Padding = append(g.Stride, a.stride), append(g.Dilation, a.dilation), append(g.Padding, a.padding)
	}
	encoded, _ := json.Marshal(g)
	return x, weight, out, string(encoded)
}

// want works out the result from the definition.
func (c depthwiseCase) want(x, weights, bias []float64) (want []float64) {
	down, across := c.axes[0], append(slices.Clone(c.axes), depthwiseAxis{1, 1, 1, 1, 0})[1]
	taps := down.taps * across.taps
	for plane := range c.batch * len(bias) {
		filter, image := plane%len(bias), x[plane/c.multiplier*down.inputs*across.inputs:]
		for at := range down.outputs() * across.outputs() {
			sum := bias[filter]
			for tap, weight := range weights[filter*taps:][:taps] {
				i := at/across.outputs()*down.stride + tap/across.taps*down.dilation - down.padding
				j := at%across.outputs()*across.stride + tap%across.taps*across.dilation - across.padding
				if 0 <= i && i < down.inputs && 0 <= j && j < across.inputs {
					sum += weight * image[i*across.inputs+j]
				}
			}
			want = append(want, sum)
		}
	}
	return want
}

// The operands are small integers, so every order of sums is exact.
func TestDepthwise(t *testing.T) {
	type axes = []depthwiseAxis
	backends := gputest.Backends()
	for i, c := range []depthwiseCase{
		{dtype.F32, gputest.Dense, 1, 2, 1, axes{{5, 3, 1, 1, 1}, {4, 3, 1, 1, 1}}},
		{dtype.BF16, gputest.Misaligned, 4, 9, 1, axes{{57, 3, 1, 1, 1}, {45, 3, 1, 1, 1}}},
		{dtype.F16, gputest.Padded, 3, 5, 3, axes{{45, 7, 1, 1, 3}, {41, 7, 1, 1, 3}}},
		{dtype.F32, gputest.Scrambled, 1, 24, 2, axes{{70, 5, 2, 1, 2}, {90, 5, 2, 1, 0}}},
		{dtype.F32, gputest.Padded, 3, 8, 1, axes{{120, 3, 2, 3, 9}, {51, 2, 1, 4, 1}}},
		{dtype.F16, gputest.Scrambled, 1, 2, 1, axes{{7, 2, 1, 1, 1}, {9, 3, 1, 1, 1}}},
		{dtype.F32, gputest.Dense, 2, 12, 1, axes{{160, 4, 3, 2, 0}, {70, 1, 1, 1, 5}}},
		{dtype.F32, gputest.Dense, 1, 3, 1, axes{{20, 15, 1, 1, 7}, {20, 13, 1, 1, 6}}},
		{dtype.F16, gputest.Dense, 2, 20, 2, axes{{2051, 4, 2, 3, 3}}},
		{dtype.F32, gputest.Padded, 1, 3, 1, axes{{200, 131, 1, 1, 0}}},
		{dtype.F32, gputest.Dense, 2, 3, 1, axes{{1, 1, 3, 1, 1}, {99, 70, 1, 1, 2}}},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			d := gputest.Open(t, backends[i%len(backends)])
			integers := func(layout gputest.Layout, shape ...int) gputest.Tensor {
				return gputest.NewTensor(c.dtype, layout, shape...).Fill(func(i int) float64 { return float64(i*i%101%7 - 3) })
			}
			xShape, weightShape, outShape, attrs := c.shapes()
			x, weight, bias := integers(c.layout, xShape...), integers(c.layout, weightShape...), integers(gputest.Scrambled, weightShape[0])
			out := gputest.NewTensor(c.dtype, gputest.Dense, outShape...)
			kernel := specialize(t, d, "conv", attrs, out.View, x.View, weight.View, bias.View)
			got := gputest.RunOn(t, d, kernel, x, weight, bias, out, gputest.Tensor{})[3]
			gputest.Near(t, kernel.Name, got.Values(), c.want(x.Values(), weight.Values(), bias.Values()), 0)
		})
	}
}

func TestDepthwiseCompilesOnceForEverySize(t *testing.T) {
	spy, d := newSpy(t, func(*gpu.Target) {})
	runWithoutMemory(t, d, func(b *op.Builder) {
		for size := 100; size < 110; size++ {
			c := depthwiseCase{batch: 2, channels: size, multiplier: 1, axes: []depthwiseAxis{{size, 3, 1, 1 + size%2, size % 3}, {size, size%9 + 1, 1 + size%3, 1, 0}}}
			x, weight, out, attrs := c.shapes()
			b.Plan.Steps = append(b.Plan.Steps, &op.Call{
				Operator: "conv", Attrs: []byte(attrs), Inputs: []op.View{b.New(dtype.F32, x...), b.New(dtype.F32, weight...), {}}, Outputs: []op.View{b.New(dtype.F32, out...)},
			})
		}
	})
	if len(spy.sources) != 1 {
		t.Errorf("compiled %d kernels", len(spy.sources))
	}
}
