package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/formats/tensorfile"
)

// A bert is a BERT encoder on a device.
type bert struct {
	settings
	words, positions *core.Tensor // the positions have the first token type's row added
	norm             affine
	layers           []layer
}

type layer struct{ qkv, out, attentionNorm, up, down, norm affine }

type affine struct{ weight, bias *core.Tensor }

func (a affine) linear(x *core.Tensor) *core.Tensor { return core.Linear(x, a.weight, a.bias) }

// embed returns an embedding for each row of ids [texts, tokens]. Past its length, a row is padding.
func (m *bert) embed(ids, lengths *core.Tensor) *core.Tensor {
	texts, tokens := ids.Dim(0), ids.Dim(1)
	norm := func(x *core.Tensor, a affine) *core.Tensor { return core.LayerNorm(x, a.weight, a.bias, m.Epsilon) }
	x := norm(core.Add(core.Gather(m.words, ids, 0), core.Slice(m.positions, 0, 0, tokens)), m.norm)
	for _, l := range m.layers {
		qkv := core.Transpose(core.Reshape(l.qkv.linear(x), texts, tokens, 3, m.Heads, -1), 2, 0, 3, 1, 4)
		q, k, v := core.Select(qkv, 0, 0), core.Select(qkv, 0, 1), core.Select(qkv, 0, 2)
		seen := core.Transpose(core.Attention(q, k, v, core.AttentionOptions{Lengths: lengths}), 0, 2, 1, 3)
		x = norm(core.Add(x, l.out.linear(core.Reshape(seen, texts, tokens, -1))), l.attentionNorm)
		x = norm(core.Add(x, l.down.linear(core.ActivatedLinear(x, l.up.weight, l.up.bias, core.ActivationGELU))), l.norm)
	}

	pooled := core.Select(x, 1, 0)
	if m.meanPooling {
		counts := core.Reshape(lengths, texts, 1)
		mask := core.Cast(core.Lt(core.Arange(ids, core.I64, 0, tokens, 1), counts), x.DType())
		pooled = core.Div(core.Sum(core.Mul(x, core.Unsqueeze(mask, 2)), 1), core.Cast(counts, x.DType()))
	}
	if m.normalized {
		return core.Normalize(pooled, 2, -1, 1e-12)
	}
	return pooled
}

func loadBERT(ctx context.Context, s settings, loader tensorfile.Loader) (*bert, error) {
	var failure error
	tensor := func(name string) *core.Tensor {
		x, err := loader.Tensor(ctx, name)
		failure = cmp.Or(failure, err)
		return x
	}
	// Projections of one input are stacked, so that one product serves for them all.
	stacked := func(prefix string, names ...string) affine {
		var weights, biases []*core.Tensor
		for _, name := range names {
			weights, biases = append(weights, tensor(prefix+name+".weight")), append(biases, tensor(prefix+name+".bias"))
		}
		stack := affine{core.Concat(0, weights...), core.Concat(0, biases...)}
		for _, part := range slices.Concat(weights, biases) {
			part.Free()
		}
		return stack
	}

	m := &bert{
		settings:  s,
		words:     tensor("embeddings.word_embeddings.weight"),
		positions: core.Add(tensor("embeddings.position_embeddings.weight"), core.Select(tensor("embeddings.token_type_embeddings.weight"), 0, 0)),
		norm:      stacked("embeddings.", "LayerNorm"),
	}
	for i := 0; i < s.Layers && failure == nil; i++ {
		in := fmt.Sprintf("encoder.layer.%d.", i)
		m.layers = append(m.layers, layer{
			qkv: stacked(in+"attention.self.", "query", "key", "value"),
			out: stacked(in, "attention.output.dense"), attentionNorm: stacked(in, "attention.output.LayerNorm"),
			up: stacked(in, "intermediate.dense"), down: stacked(in, "output.dense"), norm: stacked(in, "output.LayerNorm"),
		})
	}
	return m, failure
}
