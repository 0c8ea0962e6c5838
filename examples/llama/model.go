package main

import "github.com/tenon/tenon/core"

// A model is a Llama on a device.
type model struct {
	config
	dtype       core.DType // of activations and the KV cache
	frequencies []float64  // of rope

	embedding, output core.Weight
	layers            []layer
	norm              *core.Tensor
}

type layer struct {
	attentionNorm, feedForwardNorm *core.Tensor
	qkv, out, gateUp, down         projection
}

// A projection is matrices that take the same input. They are one weight unless a file mixes formats.
type projection []core.Weight

func (p projection) apply(x *core.Tensor) *core.Tensor {
	if len(p) == 1 {
		return core.Linear(x, p[0], nil)
	}
	var parts []*core.Tensor
	for _, weight := range p {
		parts = append(parts, core.Linear(x, weight, nil))
	}
	return core.Concat(-1, parts...)
}

// A step is the new tokens of some sequences, and where those sequences lie in the KV cache.
type step struct {
	tokens, slots *core.Tensor // [sequences, new]
	rotation      core.Rotation
	table         *core.Tensor // [sequences, pages]
	lengths       *core.Tensor // [sequences], with the new tokens
}

// forward appends the step's keys and values to each layer's cache, and returns
// the logits of each sequence's next token. It runs inside core.Compile, which
// fuses a layer into five kernels and frees what lies between them.
func (m *model) forward(s step, caches []*core.Tensor) *core.Tensor {
	sequences, tokens := s.tokens.Dim(0), s.tokens.Dim(1)
	x := core.Embedding(m.embedding, s.tokens, m.dtype)
	for i, l := range m.layers {
		qkv := l.qkv.apply(core.RMSNorm(x, l.attentionNorm, m.Epsilon))
		q := core.RoPEAppendKV(caches[i], core.Reshape(qkv, sequences, tokens, -1, m.HeadDim), s.slots, s.rotation)
		kv := core.Split(caches[i], 2, m.KVHeads, m.KVHeads)
		seen := core.PagedAttention(core.Transpose(q, 0, 2, 1, 3), kv[0], kv[1], s.table, s.lengths, 0)
		x = core.Add(x, l.out.apply(core.Reshape(core.Transpose(seen, 0, 2, 1, 3), sequences, tokens, -1)))

		gateUp := core.Split(l.gateUp.apply(core.RMSNorm(x, l.feedForwardNorm, m.Epsilon)), -1, m.FeedForward, m.FeedForward)
		x = core.Add(x, l.down.apply(core.SwiGLU(gateUp[1], gateUp[0])))
	}
	return core.Linear(core.RMSNorm(core.Select(x, 1, tokens-1), m.norm, m.Epsilon), m.output, nil)
}
