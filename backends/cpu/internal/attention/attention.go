// Package attention computes attention on the CPU, in f32, without ever holding a whole matrix of scores.
//
// Keys and values are read where they lie. Many queries go through them a tile at
// a time, and a few queries share out the keys. Either way the pieces have fixed
// sizes, so the bits do not depend on the threads.
package attention

import (
	"encoding/json"
	"math"

	"github.com/tenon/tenon/backends/cpu/internal/micro"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

var (
	hidden = float32(math.Inf(-1))
	// lowest is the peak of a query that has seen no key. It is finite so that a hidden score minus it is not NaN.
	lowest = float32(-math.MaxFloat32)
)

// A problem is a call of attention. Its stacks have a matrix for each batch and head.
type problem struct {
	micro.Machine
	kernels, wide *micro.Kernels
	floats        *micro.Floats

	q, k, v, out                           micro.Stack
	batches, heads, kvHeads, queries, keys int
	dim, valueDim                          int
	scale                                  float64
	causal                                 bool

	mask mask
	// lengths has the keys of each batch in this run.
	lengths []int
	// pages is set if k and v have a matrix for each page and head instead.
	pages *pageTable
}

// Dense prepares a call of attention.
func Dense(machine micro.Machine, call *op.Call) (sdk.Kernel, error) {
	inputs := make([]op.View, 5)
	copy(inputs, call.Inputs)
	q, k, v, maskView, lengths := inputs[0], inputs[1], inputs[2], inputs[3], inputs[4]
	p, ok := newProblem(machine, call, q, k, v)
	if !ok || k.Length(0) != p.batches || v.Length(0) != p.batches {
		return sdk.Kernel{}, core.ErrUnsupported
	}
	if p.mask, ok = newMask(p, maskView); !ok {
		return sdk.Kernel{}, core.ErrUnsupported
	}
	return p.kernel(call, func(operands []sdk.Ptr) (valid bool) {
		if maskView.Present() {
			p.mask.At = operands[3]
		}
		if lengths.Present() {
			return p.readLengths(lengths, operands[4])
		}
		return true
	}), nil
}

func newProblem(machine micro.Machine, call *op.Call, q, k, v op.View) (_ *problem, ok bool) {
	var attrs struct {
		Causal bool     `json:"causal"`
		Scale  *float64 `json:"scale"`
	}
	for _, view := range []op.View{q, k, v} {
		if view.Rank() != 4 || view.Elements() == 0 || view.DType != q.DType {
			return nil, false
		}
	}
	if json.Unmarshal(call.Attrs, &attrs) != nil {
		return nil, false
	}
	kernels := micro.For(machine.Level, q.DType)
	p := &problem{
		Machine: machine, kernels: kernels, wide: kernels.Wide, floats: micro.FloatsFor(machine.Level),
		q: micro.StackOf(q), k: micro.StackOf(k), v: micro.StackOf(v), out: micro.StackOf(call.Outputs[0]),
		batches: q.Length(0), heads: q.Length(1), kvHeads: k.Length(1), queries: q.Length(2), keys: k.Length(2),
		dim: q.Length(3), valueDim: v.Length(3), scale: 1 / math.Sqrt(float64(q.Length(3))), causal: attrs.Causal,
		lengths: make([]int, q.Length(0)),
	}
	if attrs.Scale != nil {
		p.scale = *attrs.Scale
	}
	for batch := range p.lengths {
		p.lengths[batch] = p.keys
	}
	return p, true
}

// kernel chooses a method. bind takes a run's further inputs, and reports whether they are in range.
func (p *problem) kernel(call *op.Call, bind func(operands []sdk.Ptr) (valid bool)) sdk.Kernel {
	const fewQueries = 4
	var kernel sdk.Kernel
	var run func(scratch sdk.Ptr)
	kernel.Launch = p.launch(p.keys)
	if p.queries <= fewQueries {
		kernel.Name = "attention by keys"
		kernel.Scratch, run = byKeys(p, kernel.Launch.Threads)
	} else {
		kernel.Name = "attention by queries"
		kernel.Scratch, run = byQueries(p, kernel.Launch.Threads)
	}
	kernel.Run = func(operands []sdk.Ptr, scratch sdk.Ptr) error {
		p.q.At, p.k.At, p.v.At, p.out.At = operands[0], operands[1], operands[2], operands[len(call.Inputs)]
		if !bind(operands) && call.Fault.Present() {
			*micro.Element[int32](operands[len(operands)-1]) = call.FaultCode
		}
		run(scratch)
		return nil
	}
	return kernel
}

func (p *problem) launch(keys int) core.Launch {
	return p.Policy.Launch(core.Problem{
		Kind: core.KernelAttention, DType: dtype.F32, Rows: p.batches * p.heads * p.queries, Length: keys * p.dim,
	})
}

func (p *problem) readLengths(v op.View, origin sdk.Ptr) (valid bool) {
	valid = true
	for batch := range p.lengths {
		length := micro.Index(origin.Add(batch*v.Stride(0)*v.DType.Size()), v.DType)
		p.lengths[batch] = min(max(length, 0), p.keys)
		valid = valid && p.lengths[batch] == length
	}
	return valid
}

// visible returns how many keys a query sees, before any mask.
func (p *problem) visible(batch, query int) int {
	if p.causal {
		return max(p.lengths[batch]-(p.queries-1-query), 0)
	}
	return p.lengths[batch]
}

// run returns the rows of k or v from a key, and how many of those before end lie evenly from there.
func (p *problem) run(s *micro.Stack, batch, kvHead, key, end int) (rows micro.Matrix, count int) {
	if p.pages == nil {
		return s.Nth(batch*p.kvHeads+kvHead).From(key, 0), end - key
	}
	page, _ := p.pages.lookUp(batch, key/p.pages.size)
	slot := key % p.pages.size
	return s.Nth(page*p.kvHeads+kvHead).From(slot, 0), min(end-key, p.pages.size-slot)
}
