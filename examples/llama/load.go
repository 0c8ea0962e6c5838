package main

import (
	"fmt"

	"github.com/tenon/tenon/core"
)

// A source gives a model's tensors, by their names in GGUF. After a failure it gives nil, and err says why.
type source interface {
	vector(name string, length int) *core.Tensor
	matrices(width int, parts ...part) projection
	err() error
}

// A part is one matrix of a projection.
type part struct {
	name string
	rows int
}

func loadModel(c config, dtype core.DType, from source) (*model, error) {
	m := &model{config: c, dtype: dtype}
	queries, keys := c.Heads*c.HeadDim, c.KVHeads*c.HeadDim
	for i := 0; i < c.Layers && from.err() == nil; i++ {
		in := fmt.Sprintf("blk.%d.", i)
		m.layers = append(m.layers, layer{
			attentionNorm:   from.vector(in+"attn_norm", c.Hidden),
			qkv:             from.matrices(c.Hidden, part{in + "attn_q", queries}, part{in + "attn_k", keys}, part{in + "attn_v", keys}),
			out:             from.matrices(queries, part{in + "attn_output", c.Hidden}),
			feedForwardNorm: from.vector(in+"ffn_norm", c.Hidden),
			gateUp:          from.matrices(c.Hidden, part{in + "ffn_gate", c.FeedForward}, part{in + "ffn_up", c.FeedForward}),
			down:            from.matrices(c.FeedForward, part{in + "ffn_down", c.Hidden}),
		})
	}
	m.norm = from.vector("output_norm", c.Hidden)
	embedding := from.matrices(c.Hidden, part{"token_embd", c.Vocabulary})
	output := embedding
	if !c.Tied {
		output = from.matrices(c.Hidden, part{"output", c.Vocabulary})
	}
	if err := from.err(); err != nil {
		return nil, err
	}
	m.embedding, m.output, m.frequencies = embedding[0], output[0], c.ropeFrequencies()
	return m, nil
}
