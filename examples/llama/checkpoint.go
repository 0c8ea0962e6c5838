package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/quant"
	"github.com/tenon/tenon/examples/internal/progress"
	"github.com/tenon/tenon/formats/gguf"
	"github.com/tenon/tenon/formats/hub"
	"github.com/tenon/tenon/formats/tensorfile"
	"github.com/tenon/tenon/formats/tokenizer"
)

// A checkpoint is a published model's files.
type checkpoint struct {
	config    config
	tokenizer *tokenizer.Tokenizer
	file      *tensorfile.File
	names     *strings.Replacer // from GGUF's names to the file's
}

func openGGUF(path string) (*checkpoint, error) {
	file, err := gguf.Open(path)
	if err != nil {
		return nil, err
	}
	c := &checkpoint{file: file.File, names: strings.NewReplacer()}
	if c.config, err = configFromGGUF(file); err == nil {
		c.tokenizer, err = tokenizer.FromGGUF(file)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return c, nil
}

var transformersNames = strings.NewReplacer(
	"token_embd", "model.embed_tokens", "output_norm", "model.norm", "blk.", "model.layers.",
	"attn_norm", "input_layernorm", "ffn_norm", "post_attention_layernorm",
	"attn_q", "self_attn.q_proj", "attn_k", "self_attn.k_proj", "attn_v", "self_attn.v_proj", "attn_output", "self_attn.o_proj",
	"ffn_gate", "mlp.gate_proj", "ffn_up", "mlp.up_proj", "ffn_down", "mlp.down_proj", "output", "lm_head",
)

func openHuggingFace(ctx context.Context, folderOrName string, log io.Writer) (*checkpoint, error) {
	files, err := hub.Open(folderOrName)
	if err != nil {
		return nil, err
	}
	files.Progress = progress.On(log)
	c := &checkpoint{config: defaults, names: transformersNames}
	if err := files.ReadJSON(ctx, "config.json", &c.config); err != nil {
		return nil, err
	}
	if err := c.config.complete(); err != nil {
		return nil, fmt.Errorf("%s: config.json: %w", folderOrName, err)
	}
	var generation struct {
		End idList `json:"eos_token_id"`
	}
	if err := files.ReadJSON(ctx, "generation_config.json", &generation); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	c.config.End = append(c.config.End, generation.End...)
	if c.tokenizer, err = tokenizer.FromHub(ctx, files); err != nil {
		return nil, err
	}
	weights, err := files.Weights(ctx)
	if err != nil {
		return nil, err
	}
	c.file = weights.File
	return c, nil
}

// load puts the model on a device. Without a dtype it computes in that of its weights, or f32 if they are quantized.
func (c *checkpoint) load(ctx context.Context, device *core.Device, dtype core.DType, format quant.Format, log io.Writer) (*model, error) {
	from := &fileSource{ctx: ctx, names: c.names, used: map[string]bool{}}
	first, err := c.file.Entry(from.nameOf("blk.0.attn_q"))
	if err != nil {
		return nil, err
	}
	if !format.Valid() {
		dtype = cmp.Or(dtype, first.Encoding.DType)
	}
	from.Loader = tensorfile.Loader{
		File: c.file, Device: device, DType: cmp.Or(dtype, core.F32), Format: format,
		Progress: progress.On(log)("loading", c.file.Size()),
	}
	m, err := loadModel(c.config, from.DType, from)
	if err != nil {
		return nil, err
	}
	if c.file.Has("rope_freqs.weight") { // how GGUF holds Llama 3's rope scaling
		from.DType = core.F64
		divisors, err := core.ToSlice[float64](ctx, from.vector("rope_freqs", len(m.frequencies)))
		if err := cmp.Or(from.failure, err); err != nil {
			return nil, err
		}
		for i, divisor := range divisors {
			m.frequencies[i] /= divisor
		}
	}
	for _, entry := range c.file.Entries {
		// Old checkpoints keep rope's frequencies, and some a copy of a tied embedding.
		if !from.used[entry.Name] && !strings.HasSuffix(entry.Name, ".inv_freq") && entry.Name != "lm_head.weight" {
			return nil, fmt.Errorf("%s: the tensor %q is for something that is not implemented", c.file.Path, entry.Name)
		}
	}
	return m, nil
}

// A fileSource is the [source] of a checkpoint.
type fileSource struct {
	tensorfile.Loader
	ctx     context.Context
	names   *strings.Replacer
	used    map[string]bool
	failure error
}

func (s *fileSource) nameOf(name string) string { return s.names.Replace(name) + ".weight" }

// claim returns a tensor's name in the file, and checks its shape.
func (s *fileSource) claim(name string, shape ...int) string {
	name = s.nameOf(name)
	entry, err := s.File.Entry(name)
	if err == nil && !slices.Equal(entry.Shape, shape) {
		err = fmt.Errorf("%s: the tensor %q is %v, and the model's settings make it %v", s.File.Path, name, entry.Shape, shape)
	}
	s.used[name], s.failure = true, cmp.Or(s.failure, err)
	return name
}

func (s *fileSource) vector(name string, length int) (x *core.Tensor) {
	if name = s.claim(name, length); s.failure == nil {
		x, s.failure = s.Tensor(s.ctx, name)
	}
	return x
}

func (s *fileSource) matrices(width int, parts ...part) (p projection) {
	var names []string
	for _, part := range parts {
		names = append(names, s.claim(part.name, part.rows, width))
	}
	if s.failure == nil {
		p, s.failure = s.Weights(s.ctx, names...)
	}
	return p
}

func (s *fileSource) err() error { return s.failure }
