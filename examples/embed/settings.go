package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/tenon/tenon/formats/hub"
)

// settings are gathered from the JSON files of a sentence-transformers model.
type settings struct {
	Architecture string  `json:"model_type"`
	Activation   string  `json:"hidden_act"`
	PositionKind string  `json:"position_embedding_type"`
	Decoder      bool    `json:"is_decoder"`
	Layers       int     `json:"num_hidden_layers"`
	Heads        int     `json:"num_attention_heads"`
	Epsilon      float64 `json:"layer_norm_eps"`
	Positions    int     `json:"max_position_embeddings"`

	MaxTokens int  `json:"max_seq_length"`
	Lowercase bool `json:"do_lower_case"`

	meanPooling, normalized bool // without mean pooling, the first token stands for the text
}

func readSettings(ctx context.Context, files *hub.Model) (settings, error) {
	s := settings{Activation: "gelu", PositionKind: "absolute", Epsilon: 1e-12, Positions: 512}
	var modules []struct{ Path, Type string }
	if err := cmp.Or(files.ReadJSON(ctx, "config.json", &s), files.ReadJSON(ctx, "modules.json", &modules)); err != nil {
		return s, err
	}
	var prompts struct {
		Default string `json:"default_prompt_name"`
	}
	var tokenizer struct {
		Limit float64 `json:"model_max_length"`
	}
	for name, into := range map[string]any{
		"sentence_bert_config.json": &s, "config_sentence_transformers.json": &prompts, "tokenizer_config.json": &tokenizer,
	} {
		if err := files.ReadJSON(ctx, name, into); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return s, err
		}
	}
	s.MaxTokens = int(min(cmp.Or(float64(s.MaxTokens), tokenizer.Limit, float64(s.Positions)), float64(s.Positions)))

	var kinds []string
	for _, module := range modules {
		kinds = append(kinds, strings.TrimPrefix(path.Ext(module.Type), "."))
	}
	s.normalized = slices.Equal(kinds, []string{"Transformer", "Pooling", "Normalize"})
	switch {
	case s.Architecture != "bert" || s.Activation != "gelu" || s.PositionKind != "absolute" || s.Decoder:
		return s, fmt.Errorf("only a BERT encoder with gelu and absolute positions is implemented, and this is %q with %q and %q",
			s.Architecture, s.Activation, s.PositionKind)
	case min(s.Layers, s.Heads, s.MaxTokens) <= 0:
		return s, errors.New("a size of the model is missing or not positive")
	case prompts.Default != "":
		return s, errors.New("a default prompt is not implemented")
	case !s.normalized && !slices.Equal(kinds, []string{"Transformer", "Pooling"}):
		return s, fmt.Errorf("the modules %q are not implemented", kinds)
	}
	return s, s.readPooling(ctx, files, modules[1].Path)
}

func (s *settings) readPooling(ctx context.Context, files *hub.Model, folder string) error {
	var pooling map[string]any
	if err := files.ReadJSON(ctx, path.Join(folder, "config.json"), &pooling); err != nil {
		return err
	}
	// Newer files name the mode, and older ones have a flag for each.
	var modes []string
	for key, value := range pooling {
		if key == "pooling_mode" {
			modes = append(modes, fmt.Sprint(value))
		} else if mode, ok := strings.CutPrefix(key, "pooling_mode_"); ok && value == true {
			modes = append(modes, mode)
		}
	}
	switch strings.Join(modes, " ") {
	case "mean", "mean_tokens":
		s.meanPooling = true
	case "cls", "cls_token":
	default:
		return fmt.Errorf("pooling by %q is not implemented", modes)
	}
	return nil
}
