package gpu

import (
	"encoding/json"
	"math"
	"math/bits"
	"slices"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// Beyond these limits an operator's composition runs.
const (
	maxHeadSize = 256
	// maxPlaces bounds the keys, rows and tokens, so that kernels can count them in 32 bits.
	maxPlaces = 1 << 30
)

// An Attention is a call of attention or paged_attention, for a kernel that builds on kernels/attention.cuh.
type Attention struct {
	// Q, K and V are [batch, heads, places, channels]. If Paged, the first axis of K and V counts pages.
	Q, K, V op.View
	// Mask and Lengths may be absent.
	Mask, Lengths op.View
	Paged         bool
	// Vectors says that the channels of Q, K, V and the output are whole vectors at aligned addresses.
	Vectors bool
	Args    AttentionArgs
}

// AttentionArgs is Attention of kernels/attention.cuh.
type AttentionArgs struct {
	q, k, v, mask, pages           headsArg
	lengths                        sdk.Ptr
	lengthStride                   int
	divisors                       [8]uint64
	out, splitTotals, splitWeights sdk.Ptr
	arrivals, fault                sdk.Ptr
	faultCode                      int32
	batch, kvHeads                 int32
	// Group is the heads that share a KV head, and Keys the most that a sequence can have.
	Group, Queries, Keys, Dim, ValueDim int32
	pageBits, pageCount, splits         int32
	Scale                               float32
	causal, wideLengths                 bool
}

type headsArg struct {
	data    sdk.Ptr
	strides [4]int
}

func headsOf(v op.View) (heads headsArg) {
	copy(heads.strides[:], v.Strides)
	return heads
}

func (d *Device) newAttention(call *op.Call) (*Attention, error) {
	var attrs struct {
		Causal bool
		Scale  *float64
	}
	var inputs [5]op.View
	copy(inputs[:], call.Inputs)
	a := &Attention{Q: inputs[0], K: inputs[1], V: inputs[2], Mask: inputs[3], Lengths: inputs[4], Paged: call.Operator == "paged_attention"}
	if json.Unmarshal(call.Attrs, &attrs) != nil || a.Q.Rank() != 4 || a.K.Elements() == 0 {
		return nil, op.ErrUnsupported
	}
	keys, pages, fits := a.K.Shape[2], op.View{}, a.K.Shape[0] == a.Q.Shape[0]
	if a.Paged {
		a.K, a.V, a.Mask, pages = a.K.Permute(0, 2, 1, 3), a.V.Permute(0, 2, 1, 3), op.View{}, inputs[3]
		keys, fits = pages.Shape[1]*a.K.Shape[2], a.K.Shape[2] == ceilPow2(a.K.Shape[2]) && pages.DType == dtype.I32
	}
	if a.Mask.Present() && fits {
		a.Mask, fits = a.Mask.Broadcast(append(slices.Clone(a.Q.Shape[:3]), keys))
	}
	dim, valueDim := a.Q.Shape[3], a.V.Shape[3]
	if !fits || keys == 0 || a.Mask.DType == dtype.F64 || max(dim, valueDim) > maxHeadSize || max(keys, a.K.Shape[0], a.Q.Elements()/dim) > maxPlaces {
		return nil, op.ErrUnsupported
	}

	scale := 1 / math.Sqrt(float64(dim))
	if attrs.Scale != nil {
		scale = *attrs.Scale
	}
	width := d.widestVector(a.Q.DType)
	a.Vectors = inVectors(a.Q, width) && inVectors(a.K, width) && inVectors(a.V, width)
	a.Args = AttentionArgs{
		q: headsOf(a.Q), k: headsOf(a.K), v: headsOf(a.V), mask: headsOf(a.Mask),
		pages:        headsArg{strides: [4]int{strideOf(pages, 0), 3: strideOf(pages, 1)}},
		lengthStride: strideOf(a.Lengths, 0) * a.Lengths.DType.Size() / dtype.I32.Size(), wideLengths: a.Lengths.DType == dtype.I64,
		faultCode: call.FaultCode,
		batch:     int32(a.Q.Shape[0]), kvHeads: int32(a.K.Shape[1]), Group: int32(a.Q.Shape[1] / a.K.Shape[1]),
		Queries: int32(a.Q.Shape[2]), Keys: int32(keys), Dim: int32(dim), ValueDim: int32(valueDim),
		pageBits: int32(bits.TrailingZeros(uint(a.K.Shape[2]))), pageCount: int32(a.K.Shape[0]), splits: 1,
		Scale: float32(scale), causal: attrs.Causal || a.Paged,
	}
	return a, nil
}

// Rows returns how many queries read each KV head.
func (a *Attention) Rows() int { return int(a.Args.Group * a.Args.Queries) }

// HeadSize returns the larger of a key's channels and a value's.
func (a *Attention) HeadSize() int { return int(max(a.Args.Dim, a.Args.ValueDim)) }

// MaskType names the mask's type for a kernel.
func (a *Attention) MaskType() string {
	if !a.Mask.Present() {
		return "NoMask"
	}
	return TypeName(a.Mask.DType)
}

// Bind takes the addresses of a run.
func (args *AttentionArgs) Bind(operands []sdk.Ptr) {
	var inputs [5]sdk.Ptr
	outputs := operands[len(operands)-2:]
	copy(inputs[:], operands[:len(operands)-2])
	args.q.data, args.k.data, args.v.data, args.lengths = inputs[0], inputs[1], inputs[2], inputs[4]
	args.mask.data, args.pages.data = inputs[3], inputs[3] // a kernel reads only the one that it has
	args.out, args.fault = outputs[0], outputs[1]
}
