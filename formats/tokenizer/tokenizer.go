// Package tokenizer turns text into a model's token ids and back.
//
// It reads Hugging Face's tokenizer.json and the vocabulary in a GGUF file,
// for the byte-level BPE, SentencePiece BPE and WordPiece families, and gives
// the ids that Hugging Face's tokenizers give. A setting that it does not
// implement is an error.
package tokenizer

import (
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// A Tokenizer encodes text in four steps: it picks out added tokens, such as
// "<s>", normalizes the text between them, splits that into words, and looks
// each word up in its model. It is safe for concurrent use.
type Tokenizer struct {
	added          addedTokens // matched before normalizing
	addedNormal    addedTokens // matched after
	normalizers    []normalizer
	splitters      []splitter
	model          model
	prefix, suffix []int64

	texts      map[int64]string // what each id decodes to; special tokens are absent
	trimsSpace bool             // encoding puts a space before the text, so decoding drops one
}

// A model appends a word's ids.
type model interface {
	encode(ids []int64, word string) []int64
}

// Encode returns the ids of text, between the special tokens that the model
// expects around it. Bytes that are not UTF-8 count as U+FFFD.
func (t *Tokenizer) Encode(text string) []int64 {
	ids := slices.Clone(t.prefix)
	first := true
	for raw := range t.added.segments(validUTF8(text)) {
		for s := range t.addedNormal.segments(t.normalize(raw.text)) {
			for _, word := range t.split(s.text, first) {
				ids = t.model.encode(ids, word)
			}
			ids, first = append(ids, s.token...), false
		}
		ids = append(ids, raw.token...)
	}
	return append(ids, t.suffix...)
}

// Truncate shortens what [Tokenizer.Encode] returned to at most limit ids.
// It drops the end of the text, and keeps the special tokens around it.
func (t *Tokenizer) Truncate(ids []int64, limit int) []int64 {
	keep := max(limit-len(t.suffix), len(t.prefix))
	if len(ids) <= keep+len(t.suffix) {
		return ids
	}
	return slices.Concat(ids[:keep], t.suffix)
}

func (t *Tokenizer) normalize(text string) string {
	for _, normalize := range t.normalizers {
		text = normalize(text)
	}
	return text
}

func (t *Tokenizer) split(text string, first bool) []string {
	if text == "" {
		return nil
	}
	words := []string{text}
	for _, split := range t.splitters {
		var parts []string
		for i, word := range words {
			parts = append(parts, split(word, first && i == 0)...)
		}
		words = parts
	}
	return words
}

// Decode returns the text of ids, without special tokens and unknown ids.
func (t *Tokenizer) Decode(ids []int64) string {
	stream := t.NewStream()
	return stream.Next(ids...) + stream.Flush()
}

// A Stream decodes ids as a model produces them.
type Stream struct {
	tokenizer *Tokenizer
	started   bool
	partial   string // the start of a character that later ids complete
}

// NewStream returns a stream at the start of a text.
func (t *Tokenizer) NewStream() *Stream { return &Stream{tokenizer: t} }

// Next returns the whole characters that ids add to the text.
func (s *Stream) Next(ids ...int64) string {
	var joined strings.Builder
	joined.WriteString(s.partial)
	for _, id := range ids {
		joined.WriteString(s.tokenizer.texts[id])
	}
	text := joined.String()
	if !s.started && text != "" {
		s.started = true
		if s.tokenizer.trimsSpace {
			text = strings.TrimPrefix(text, " ")
		}
	}
	end := 0
	for utf8.FullRuneInString(text[end:]) {
		_, size := utf8.DecodeRuneInString(text[end:])
		end += size
	}
	s.partial = text[end:]
	return validUTF8(text[:end])
}

// Flush ends the text: it returns U+FFFD if the last character is incomplete.
func (s *Stream) Flush() string {
	rest := validUTF8(s.partial)
	s.partial = ""
	return rest
}

// validUTF8 puts U+FFFD for each broken character, as Hugging Face does.
// Unlike [strings.ToValidUTF8], it gives the same text however a stream is cut.
func validUTF8(text string) string {
	if !utf8.ValidString(text) {
		text, _ = unicode.UTF8.NewDecoder().String(text) // it replaces, and never fails
	}
	return text
}
