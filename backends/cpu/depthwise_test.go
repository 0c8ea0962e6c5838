package cpu_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/internal/gputest"
)

func TestDepthwiseConvolution(t *testing.T) {
	r, d := newRig(t), newDice()
	for cases := 0; cases < 120; {
		// A convolution over one axis is drawn as one over two, of which the first does nothing.
		flat := d.IntN(3) == 0
		pair := func(first int, choices ...int) [2]int {
			if !flat {
				first = oneOf(d, choices...)
			}
			return [2]int{first, oneOf(d, choices...)}
		}
		size, taps, stride := pair(1, 1, 7, 20, 70, 300, 4500), pair(1, 1, 3, 4), pair(1, 1, 1, 2, 3)
		padding, dilation := pair(0, 0, 1, 3, 70), pair(1, 1, 1, 2)
		var outputs [2]int
		for i := range outputs {
			outputs[i] = (size[i] + 2*padding[i] - (taps[i]-1)*dilation[i] - 1 + stride[i]) / stride[i]
		}
		if min(outputs[0], outputs[1]) <= 0 || max(size[0]*size[1], outputs[0]*outputs[1]) > 7000 {
			continue
		}
		cases++
		const batch, channels = 2, 2
		in, filters, first := oneOf(d, dtype.F32, dtype.F16), channels*oneOf(d, 1, 2), map[bool]int{true: 1}[flat]
		shaped := func(a, b int, spatial [2]int) []int { return append([]int{a, b}, spatial[first:]...) }
		x, weight := d.tensor(in, shaped(batch, channels, size)...).Fill(d.integers(5)), d.tensor(in, shaped(filters, 1, taps)...).Fill(d.integers(5))
		bias := oneOf(d, tensor{}, gputest.NewTensor(in, gputest.Scrambled, filters).Fill(d.integers(5)))

		xs, weights, biases := x.Values(), weight.Values(), append(bias.Values(), make([]float64, filters)...)
		want := make([]float64, batch*filters*outputs[0]*outputs[1])
		for n := range want {
			plane := n / outputs[1] / outputs[0]
			want[n] = biases[plane%filters]
			for tap := range taps[0] * taps[1] {
				i := n/outputs[1]%outputs[0]*stride[0] - padding[0] + tap/taps[1]*dilation[0]
				j := n%outputs[1]*stride[1] - padding[1] + tap%taps[1]*dilation[1]
				if 0 <= i && i < size[0] && 0 <= j && j < size[1] {
					want[n] += weights[plane%filters*taps[0]*taps[1]+tap] * xs[(plane/(filters/channels)*size[0]+i)*size[1]+j]
				}
			}
		}
		attrs, err := json.Marshal(core.Convolution{Stride: stride[first:], Padding: padding[first:], Dilation: dilation[first:], Groups: channels})
		gputest.Check(t, err)
		call, operands := callOf("conv", string(attrs), gputest.NewTensor(in, gputest.Dense, shaped(batch, filters, outputs)...), x, weight, bias)
		r.run(t, fmt.Sprint(x.View, weight.View, string(attrs)), call, operands, func(name string, got []tensor) {
			gputest.Near(t, name, got[3].Values(), want, 0)
		})
	}
}
