package tokenizer

import (
	"errors"
	"fmt"

	"github.com/tenon/tenon/formats/gguf"
)

type ggufSpec struct {
	Model    string    `gguf:"tokenizer.ggml.model"`
	Pre      string    `gguf:"tokenizer.ggml.pre"`
	Tokens   []string  `gguf:"tokenizer.ggml.tokens"`
	Kinds    []int32   `gguf:"tokenizer.ggml.token_type"`
	Scores   []float32 `gguf:"tokenizer.ggml.scores"`
	Merges   []string  `gguf:"tokenizer.ggml.merges"`
	Start    int64     `gguf:"tokenizer.ggml.bos_token_id"`
	End      int64     `gguf:"tokenizer.ggml.eos_token_id"`
	AddStart bool      `gguf:"tokenizer.ggml.add_bos_token"`
	AddEnd   bool      `gguf:"tokenizer.ggml.add_eos_token"`
	AddSpace bool      `gguf:"tokenizer.ggml.add_space_prefix"`
}

// The kinds of token in a GGUF vocabulary.
const (
	kindNormal = iota + 1
	kindUnknown
	kindControl
	kindUserDefined
	kindUnused
	kindByte
)

// ggufSplitters is keyed by tokenizer.ggml.pre.
var ggufSplitters = map[string][]splitter{
	"gpt-2":     {splitGPT2, spellBytes},
	"smollm":    {splitDigits, splitGPT2, spellBytes},
	"llama-bpe": {splitLlama3, spellBytes},
}

// FromGGUF returns the tokenizer that a GGUF file's metadata describes.
func FromGGUF(file *gguf.File) (*Tokenizer, error) {
	t, err := fromMetadata(file.Metadata)
	if err != nil {
		return nil, fmt.Errorf("%s: tokenizer: %w", file.Path, err)
	}
	return t, nil
}

func fromMetadata(metadata gguf.Metadata) (*Tokenizer, error) {
	// The defaults are llama.cpp's, where files leave these keys out.
	spec := ggufSpec{Start: 11, End: 11, AddStart: metadata["tokenizer.ggml.pre"] == "llama-bpe"}
	if metadata["tokenizer.ggml.model"] == "llama" {
		spec = ggufSpec{Start: 1, End: 2, AddStart: true, AddSpace: true}
	}
	if err := metadata.Decode(&spec); err != nil {
		return nil, err
	}
	if len(spec.Tokens) == 0 || len(spec.Kinds) != len(spec.Tokens) {
		return nil, fmt.Errorf("the file has %d tokens and %d token types", len(spec.Tokens), len(spec.Kinds))
	}

	model := &bpe{vocabulary: vocabulary{}}
	t := &Tokenizer{model: model, texts: map[int64]string{}}
	for id, token := range spec.Tokens {
		model.vocabulary[token] = int64(id)
		if kind := spec.Kinds[id]; kind == kindUnknown || kind == kindControl || kind == kindUserDefined {
			t.added.add(addedToken{ID: int64(id), Content: token})
		}
	}
	if spec.AddStart {
		t.prefix = []int64{spec.Start}
	}
	if spec.AddEnd {
		t.suffix = []int64{spec.End}
	}
	switch spec.Model {
	case "llama":
		return t, spec.sentencePiece(t, model)
	case "gpt2":
		return t, spec.byteLevel(t, model)
	default:
		return nil, unsupported("the model", spec.Model)
	}
}

// sentencePiece has no list of merges: any two tokens may merge into a third, the higher its score the sooner.
func (spec *ggufSpec) sentencePiece(t *Tokenizer, model *bpe) error {
	if len(spec.Scores) != len(spec.Tokens) {
		return errors.New("the tokens do not each have a score")
	}
	model.byteFallback, model.fuseUnknown, model.merges = true, true, map[[2]int64]merge{}
	for id, token := range spec.Tokens {
		switch spec.Kinds[id] {
		case kindUnknown:
			model.unknown = []int64{int64(id)}
		case kindNormal:
			for cut := range token {
				model.addMerge(token[:cut], token[cut:], -float64(spec.Scores[id]))
			}
		}
	}
	t.normalizers, t.trimsSpace = []normalizer{replace(" ", spaceMark)}, spec.AddSpace
	if spec.AddSpace {
		t.normalizers = append(t.normalizers, prepend(spaceMark))
	}
	spec.setTexts(t, replace(spaceMark, " "))
	return nil
}

func (spec *ggufSpec) byteLevel(t *Tokenizer, model *bpe) error {
	if t.splitters = ggufSplitters[spec.Pre]; t.splitters == nil {
		return unsupported("the pre-tokenizer", spec.Pre)
	}
	model.wholeWords = spec.Pre == "llama-bpe"
	pairs := make([]tokenPair, len(spec.Merges))
	for i, text := range spec.Merges {
		pairs[i] = cutPair(text)
	}
	spec.setTexts(t, unspellBytes)
	return model.rankMerges(pairs)
}

func (spec *ggufSpec) setTexts(t *Tokenizer, unspell func(string) string) {
	for id, token := range spec.Tokens {
		switch spec.Kinds[id] {
		case kindNormal:
			t.texts[int64(id)] = unspell(token)
		case kindByte:
			t.texts[int64(id)] = unspellByteToken(token)
		case kindUserDefined:
			t.texts[int64(id)] = token
		}
	}
}
