package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/formats/gguf"
)

// A config is a model's settings, under their names in config.json and in GGUF.
type config struct {
	Architecture string  `json:"model_type"              gguf:"general.architecture"`
	Layers       int     `json:"num_hidden_layers"       gguf:"llama.block_count"`
	Hidden       int     `json:"hidden_size"             gguf:"llama.embedding_length"`
	FeedForward  int     `json:"intermediate_size"       gguf:"llama.feed_forward_length"`
	Heads        int     `json:"num_attention_heads"     gguf:"llama.attention.head_count"`
	KVHeads      int     `json:"num_key_value_heads"     gguf:"llama.attention.head_count_kv"`
	HeadDim      int     `json:"head_dim"                gguf:"llama.attention.key_length"`
	Context      int     `json:"max_position_embeddings" gguf:"llama.context_length"`
	Epsilon      float64 `json:"rms_norm_eps"            gguf:"llama.attention.layer_norm_rms_epsilon"`
	RopeBase     float64 `json:"rope_theta"              gguf:"llama.rope.freq_base"`
	Vocabulary   int     `json:"vocab_size"`
	Tied         bool    `json:"tie_word_embeddings"`
	Start        int64   `json:"bos_token_id"            gguf:"tokenizer.ggml.bos_token_id"`
	End          idList  `json:"eos_token_id"`

	// Newer files say rope_parameters for rope_scaling.
	RopeScaling    *ropeScaling `json:"rope_scaling"`
	RopeParameters *ropeScaling `json:"rope_parameters"`

	// These are read only to refuse what the model does not implement.
	Activation    string           `json:"hidden_act"`
	AttentionBias bool             `json:"attention_bias"`
	MLPBias       bool             `json:"mlp_bias"`
	Window        int              `json:"sliding_window"        gguf:"llama.attention.sliding_window"`
	RotaryShare   float64          `json:"partial_rotary_factor"`
	Quantization  *json.RawMessage `json:"quantization_config"`
	RotaryDim     int              `json:"-"                     gguf:"llama.rope.dimension_count"`
	RopeKind      string           `json:"-"                     gguf:"llama.rope.scaling.type"`
	RopeFactor    float64          `json:"-"                     gguf:"llama.rope.scaling.factor"`
	OldRopeFactor float64          `json:"-"                     gguf:"llama.rope.scale_linear"`
	Experts       int              `json:"num_local_experts"     gguf:"llama.expert_count"`

	// Interleaved is set where rope turns adjacent channels, not the two halves of a head.
	Interleaved bool `json:"-"`
}

// defaults are those of transformers' LlamaConfig.
var defaults = config{Start: 1, Context: 2048, Epsilon: 1e-6, RopeBase: 10000, Activation: "silu", RotaryShare: 1}

// An idList is one id or several.
type idList []int64

func (l *idList) UnmarshalJSON(text []byte) error {
	if text[0] != '[' && string(text) != "null" {
		text = fmt.Appendf(nil, "[%s]", text)
	}
	return json.Unmarshal(text, (*[]int64)(l))
}

type ropeScaling struct {
	Kind        string  `json:"rope_type"`
	OldKind     string  `json:"type"`
	Base        float64 `json:"rope_theta"`
	RotaryShare float64 `json:"partial_rotary_factor"`
	Factor      float64 `json:"factor"`
	Low         float64 `json:"low_freq_factor"`
	High        float64 `json:"high_freq_factor"`
	Context     float64 `json:"original_max_position_embeddings"`
}

func configFromGGUF(file *gguf.File) (config, error) {
	c := defaults
	ends := struct {
		Text    int64 `gguf:"tokenizer.ggml.eos_token_id"`
		Turn    int64 `gguf:"tokenizer.ggml.eot_token_id"`
		Message int64 `gguf:"tokenizer.ggml.eom_token_id"`
	}{-1, -1, -1}
	err := errors.Join(file.Metadata.Decode(&c), file.Metadata.Decode(&ends))
	c.End = idList{ends.Text, ends.Turn, ends.Message}
	// llama.cpp permutes the rows of q and k, so that a pair's channels are neighbours.
	c.Interleaved = true
	if factor := cmp.Or(c.RopeFactor, c.OldRopeFactor, 1); c.RopeKind != "none" {
		c.RopeScaling = &ropeScaling{Kind: cmp.Or(c.RopeKind, "linear"), Factor: factor}
	}
	if embedding, missing := file.Entry("token_embd.weight"); missing == nil && len(embedding.Shape) > 0 {
		c.Vocabulary, c.Tied = embedding.Shape[0], !file.Has("output.weight")
	}
	if err = cmp.Or(err, c.complete()); err != nil {
		return c, fmt.Errorf("%s: %w", file.Path, err)
	}
	return c, nil
}

// complete fills in the settings that follow from others, and refuses those that the model would get wrong.
func (c *config) complete() error {
	c.KVHeads = cmp.Or(c.KVHeads, c.Heads)
	c.HeadDim = cmp.Or(c.HeadDim, c.Hidden/max(c.Heads, 1))
	rope := cmp.Or(c.RopeScaling, c.RopeParameters, &ropeScaling{})
	rope.Kind = cmp.Or(rope.Kind, rope.OldKind, "default")
	c.RopeScaling, c.RopeBase = rope, cmp.Or(rope.Base, c.RopeBase)
	if c.Window > 0 {
		c.Context = min(c.Context, c.Window) // within its window, attention is the usual one
	}

	for _, check := range []struct {
		ok      bool
		setting string
	}{
		{c.Architecture == "llama" || c.Architecture == "mistral", fmt.Sprintf("the architecture %q", c.Architecture)},
		{c.Activation == "silu", fmt.Sprintf("the activation %q", c.Activation)},
		{!c.AttentionBias && !c.MLPBias, "a bias in attention or the feed-forward"},
		{c.Experts == 0, "a mixture of experts"},
		{c.Quantization == nil, "quantization_config"},
		{cmp.Or(rope.RotaryShare, c.RotaryShare) == 1 && cmp.Or(c.RotaryDim, c.HeadDim) == c.HeadDim, "rope over part of a head"},
		{slices.Contains([]string{"default", "linear", "llama3"}, rope.Kind), fmt.Sprintf("the rope scaling %q", rope.Kind)},
	} {
		if !check.ok {
			return fmt.Errorf("%s is not implemented", check.setting)
		}
	}
	switch {
	case min(c.Layers, c.Hidden, c.FeedForward, c.Heads, c.KVHeads, c.HeadDim, c.Context, c.Vocabulary) <= 0:
		return errors.New("a size of the model is missing or not positive")
	case c.RopeBase <= 0 || rope.Kind != "default" && rope.Factor <= 0 || rope.Kind == "llama3" && (rope.High <= rope.Low || rope.Context <= 0):
		return errors.New("the rope settings are incomplete")
	}
	return nil
}

// ropeFrequencies returns the angle that each pair of channels turns by from one position to the next.
func (c *config) ropeFrequencies() []float64 {
	rope, frequencies := c.RopeScaling, core.RoPEFrequencies(c.HeadDim, c.RopeBase)
	for i, f := range frequencies {
		switch rope.Kind {
		case "linear":
			f /= rope.Factor
		case "llama3": // the fewer turns a pair made over the original context, the more it slows
			turns := rope.Context * f / (2 * math.Pi)
			kept := min(max((turns-rope.Low)/(rope.High-rope.Low), 0), 1)
			f *= kept + (1-kept)/rope.Factor
		}
		frequencies[i] = f
	}
	return frequencies
}
