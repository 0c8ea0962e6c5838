package tokenizer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dlclark/regexp2"
	"golang.org/x/text/unicode/norm"

	"github.com/tenon/tenon/formats/hub"
	"github.com/tenon/tenon/formats/internal/fileio"
)

// jsonSpec is a tokenizer.json. Its truncation and padding are left to the caller.
type jsonSpec struct {
	AddedTokens   []addedToken `json:"added_tokens"`
	Normalizer    *stage       `json:"normalizer"`
	PreTokenizer  *stage       `json:"pre_tokenizer"`
	Model         modelSpec    `json:"model"`
	PostProcessor *stage       `json:"post_processor"`
	Decoder       *stage       `json:"decoder"`
}

type modelSpec struct {
	Type         string          `json:"type"`
	Vocabulary   json.RawMessage `json:"vocab"` // its form depends on Type
	Unknown      string          `json:"unk_token"`
	Prefix       string          `json:"continuing_subword_prefix"`
	MaxChars     int             `json:"max_input_chars_per_word"`
	Merges       []tokenPair     `json:"merges"`
	Suffix       string          `json:"end_of_word_suffix"`
	Dropout      float64         `json:"dropout"`
	FuseUnknown  bool            `json:"fuse_unk"`
	ByteFallback bool            `json:"byte_fallback"`
	IgnoreMerges bool            `json:"ignore_merges"`
}

// A tokenPair is written as ["a", "b"], or in older files as "a b".
type tokenPair [2]string

func cutPair(text string) tokenPair {
	left, right, _ := strings.Cut(text, " ")
	return tokenPair{left, right}
}

func (p *tokenPair) UnmarshalJSON(data []byte) error {
	if data[0] == '[' {
		return json.Unmarshal(data, (*[2]string)(p))
	}
	var text string
	err := json.Unmarshal(data, &text)
	*p = cutPair(text)
	return err
}

// A stage is a normalizer, pre-tokenizer, post-processor or decoder. Its type says which fields count.
type stage struct {
	Type string `json:"type"`

	Normalizers   []*stage `json:"normalizers"`
	PreTokenizers []*stage `json:"pretokenizers"`
	Processors    []*stage `json:"processors"`
	Decoders      []*stage `json:"decoders"`

	Pattern  struct{ String, Regex string } `json:"pattern"`
	Content  string                         `json:"content"`
	Prepend  string                         `json:"prepend"`
	Behavior string                         `json:"behavior"`
	Invert   bool                           `json:"invert"`
	Start    int                            `json:"start"`
	Stop     int                            `json:"stop"`

	CleanText    bool   `json:"clean_text"`
	Chinese      bool   `json:"handle_chinese_chars"`
	StripAccents *bool  `json:"strip_accents"`
	Lowercase    bool   `json:"lowercase"`
	Prefix       string `json:"prefix"`
	Cleanup      bool   `json:"cleanup"`

	IndividualDigits bool          `json:"individual_digits"`
	AddPrefixSpace   *bool         `json:"add_prefix_space"`
	UseRegex         *bool         `json:"use_regex"`
	Replacement      string        `json:"replacement"`
	PrependScheme    prependScheme `json:"prepend_scheme"`
	Split            *bool         `json:"split"`

	Single []struct {
		SpecialToken *struct{ ID string }
	} `json:"single"`
	SpecialTokens map[string]struct{ IDs []int64 } `json:"special_tokens"`
}

// steps flattens sequences.
func (s *stage) steps() []*stage {
	if s == nil {
		return nil
	}
	if s.Type != "Sequence" {
		return []*stage{s}
	}
	var steps []*stage
	for _, inner := range slices.Concat(s.Normalizers, s.PreTokenizers, s.Processors, s.Decoders) {
		steps = append(steps, inner.steps()...)
	}
	return steps
}

func (s *stage) scheme() prependScheme {
	if !valueOr(s.AddPrefixSpace, true) {
		return prependNever
	}
	return cmp.Or(s.PrependScheme, prependAlways)
}

func valueOr(setting *bool, otherwise bool) bool {
	if setting == nil {
		return otherwise
	}
	return *setting
}

func unsupported(what, name string) error {
	return fmt.Errorf("%s %q: %w", what, name, errors.ErrUnsupported)
}

// Open reads a Hugging Face tokenizer.json.
func Open(path string) (*Tokenizer, error) {
	var spec jsonSpec
	if err := fileio.ReadJSON(path, &spec); err != nil {
		return nil, err
	}
	t := &Tokenizer{}
	if err := spec.build(t); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

// FromHub reads the tokenizer.json of a Hugging Face model.
func FromHub(ctx context.Context, model *hub.Model) (*Tokenizer, error) {
	path, err := model.Path(ctx, "tokenizer.json")
	if err != nil {
		return nil, err
	}
	return Open(path)
}

func (spec *jsonSpec) build(t *Tokenizer) error {
	tokens, err := spec.Model.build(t)
	if err != nil {
		return err
	}
	t.texts = make(map[int64]string, len(tokens))
	for token, id := range tokens {
		t.texts[id] = token
	}
	for _, token := range spec.AddedTokens {
		t.texts[token.ID] = token.Content
		if token.Special {
			delete(t.texts, token.ID)
		}
	}
	return errors.Join(
		addEach(spec.Normalizer.steps(), t.addNormalizer),
		addEach(spec.AddedTokens, t.addToken),
		addEach(spec.PreTokenizer.steps(), t.addSplitter),
		addEach(spec.PostProcessor.steps(), t.addPostProcessor),
		addEach(spec.Decoder.steps(), t.addDecoder),
	)
}

func addEach[T any](parts []T, add func(T) error) error {
	for _, part := range parts {
		if err := add(part); err != nil {
			return err
		}
	}
	return nil
}

func (m *modelSpec) build(t *Tokenizer) (vocabulary, error) {
	if m.Type == "" && m.Merges != nil { // the oldest files name no type
		m.Type = "BPE"
	} else if m.Type == "" && m.MaxChars != 0 {
		m.Type = "WordPiece"
	}
	if m.Type != "BPE" && m.Type != "WordPiece" {
		return nil, unsupported("the model", m.Type)
	}
	var tokens vocabulary
	if err := json.Unmarshal(m.Vocabulary, &tokens); err != nil {
		return nil, fmt.Errorf("the vocabulary: %w", err)
	}
	unknown, hasUnknown := tokens[m.Unknown]
	if !hasUnknown && (m.Unknown != "" || m.Type == "WordPiece") {
		return nil, fmt.Errorf("the vocabulary lacks the unknown token %q", m.Unknown)
	}
	if m.Type == "WordPiece" {
		t.model = &wordPiece{vocabulary: tokens, prefix: m.Prefix, unknown: unknown, maxChars: m.MaxChars}
		return tokens, nil
	}
	if m.Prefix != "" || m.Suffix != "" || m.Dropout != 0 {
		return nil, unsupported("the model", "BPE with affixes or dropout")
	}
	model := &bpe{vocabulary: tokens, wholeWords: m.IgnoreMerges, byteFallback: m.ByteFallback, fuseUnknown: m.FuseUnknown}
	if hasUnknown {
		model.unknown = []int64{unknown}
	}
	t.model = model
	return tokens, model.rankMerges(m.Merges)
}

func (t *Tokenizer) addToken(token addedToken) error {
	switch {
	case token.SingleWord:
		return unsupported("single_word on the token", token.Content)
	case token.Normalized:
		token.Content = t.normalize(token.Content)
		t.addedNormal.add(token)
	default:
		t.added.add(token)
	}
	return nil
}

var normalForms = map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}

func (t *Tokenizer) addNormalizer(s *stage) error {
	addIf := func(wanted bool, n normalizer) {
		if wanted {
			t.normalizers = append(t.normalizers, n)
		}
	}
	switch form, isForm := normalForms[s.Type]; {
	case isForm:
		t.normalizers = append(t.normalizers, form.String)
	case s.Type == "Lowercase":
		t.normalizers = append(t.normalizers, lowercase)
	case s.Type == "Prepend":
		t.normalizers = append(t.normalizers, prepend(s.Prepend))
	case s.Type == "Replace" && s.Pattern.String != "":
		t.normalizers = append(t.normalizers, replace(s.Pattern.String, s.Content))
	case s.Type == "BertNormalizer":
		addIf(s.CleanText, cleanText)
		addIf(s.Chinese, spaceIdeographs)
		addIf(valueOr(s.StripAccents, s.Lowercase), stripAccents)
		addIf(s.Lowercase, lowercase)
	default:
		return unsupported("the normalizer", s.Type)
	}
	return nil
}

func (t *Tokenizer) addSplitter(s *stage) error {
	switch {
	case s.Type == "BertPreTokenizer":
		t.splitters = append(t.splitters, splitBERT)
	case s.Type == "Digits" && s.IndividualDigits:
		t.splitters = append(t.splitters, splitDigits)
	case s.Type == "Digits":
		t.splitters = append(t.splitters, splitDigitRuns)
	case s.Type == "Metaspace" && s.Replacement != "":
		t.splitters = append(t.splitters, metaspace(s.Replacement, s.scheme(), valueOr(s.Split, true)))
	case s.Type == "Split" && s.Behavior == "Isolated" && !s.Invert:
		pattern, err := regexp2.Compile(cmp.Or(s.Pattern.Regex, regexp2.Escape(s.Pattern.String)), regexp2.None)
		if err != nil {
			return err
		}
		t.splitters = append(t.splitters, isolate(pattern))
	case s.Type == "ByteLevel":
		if valueOr(s.AddPrefixSpace, true) {
			t.splitters = append(t.splitters, metaspace(" ", prependAlways, false))
		}
		if valueOr(s.UseRegex, true) {
			t.splitters = append(t.splitters, splitGPT2)
		}
		t.splitters = append(t.splitters, spellBytes)
	default:
		return unsupported("the pre-tokenizer", s.Type)
	}
	return nil
}

func (t *Tokenizer) addPostProcessor(s *stage) error {
	switch s.Type {
	case "ByteLevel": // it adjusts offsets, not ids
	case "TemplateProcessing":
		side := &t.prefix
		for _, part := range s.Single {
			if part.SpecialToken == nil {
				side = &t.suffix
			} else {
				*side = append(*side, s.SpecialTokens[part.SpecialToken.ID].IDs...)
			}
		}
	default:
		return unsupported("the post-processor", s.Type)
	}
	return nil
}

// addDecoder applies a decoder to every token now, so that decoding only joins their texts.
func (t *Tokenizer) addDecoder(s *stage) error {
	decode := func(token string) string { return token }
	switch {
	case s.Type == "Fuse":
	case s.Type == "Strip" && s.Content == " " && s.Start == 1 && s.Stop == 0:
		t.trimsSpace = true
	case s.Type == "ByteLevel":
		decode = unspellBytes
	case s.Type == "ByteFallback":
		decode = unspellByteToken
	case s.Type == "Replace" && s.Pattern.String != "":
		decode = replace(s.Pattern.String, s.Content)
	case s.Type == "Metaspace" && s.Replacement != "":
		decode, t.trimsSpace = replace(s.Replacement, " "), s.scheme() != prependNever
	case s.Type == "WordPiece":
		decode, t.trimsSpace = joinWordPiece(s.Prefix, s.Cleanup), true
	default:
		return unsupported("the decoder", s.Type)
	}
	for id, text := range t.texts {
		t.texts[id] = decode(text)
	}
	return nil
}
