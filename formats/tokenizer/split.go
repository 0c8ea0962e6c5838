package tokenizer

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dlclark/regexp2"
)

// A splitter cuts text into words, which no token spans, and may respell them.
// First is set for the text at the very start of the input.
type splitter func(text string, first bool) []string

// The patterns look ahead, which package regexp cannot.
var (
	splitDigits    = isolate(regexp2.MustCompile(`\p{N}`, regexp2.None))
	splitDigitRuns = isolate(regexp2.MustCompile(`\p{N}+`, regexp2.None))
	splitGPT2      = isolate(regexp2.MustCompile(
		`'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`, regexp2.None))
	splitLlama3 = isolate(regexp2.MustCompile(
		`(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`, regexp2.None))
)

// isolate makes a word of each match, and of each stretch between matches.
func isolate(pattern *regexp2.Regexp) splitter {
	return func(text string, _ bool) []string {
		var words []string
		runes, done := []rune(text), 0
		cut := func(end int) {
			if end > done {
				words, done = append(words, string(runes[done:end])), end
			}
		}
		// Matching fails only on a timeout, and none is set.
		for m, _ := pattern.FindRunesMatch(runes); m != nil; m, _ = pattern.FindNextMatch(m) {
			cut(m.Index)
			cut(m.Index + m.Length)
		}
		cut(len(runes))
		return words
	}
}

// splitBERT drops white space, and makes a word of each punctuation mark.
func splitBERT(text string, _ bool) []string {
	var words []string
	for field := range strings.FieldsSeq(text) {
		for field != "" {
			end := strings.IndexFunc(field, isPunctuation)
			if end < 0 {
				end = len(field)
			} else if end == 0 {
				_, end = utf8.DecodeRuneInString(field)
			}
			words, field = append(words, field[:end]), field[end:]
		}
	}
	return words
}

func isPunctuation(r rune) bool {
	return unicode.IsPunct(r) || r < utf8.RuneSelf && unicode.IsSymbol(r)
}

// A prependScheme says which texts get a space before them.
type prependScheme string

const (
	prependAlways prependScheme = "always"
	prependFirst  prependScheme = "first"
	prependNever  prependScheme = "never"
)

// metaspace spells each space as mark. If split is set, each also begins a word.
func metaspace(mark string, scheme prependScheme, split bool) splitter {
	return func(text string, first bool) []string {
		text = strings.ReplaceAll(text, " ", mark)
		if (scheme == prependAlways || scheme == prependFirst && first) && !strings.HasPrefix(text, mark) {
			text = mark + text
		}
		if !split {
			return []string{text}
		}
		words := strings.Split(text, mark)
		for i := range words[1:] {
			words[i+1] = mark + words[i+1]
		}
		return slices.DeleteFunc(words, func(word string) bool { return word == "" })
	}
}

// A byte-level vocabulary spells each byte as a visible character: itself if it
// is visible in Latin-1, and otherwise the next unused one from U+0100.
var runeOfByte, byteOfRune = func() (runes [256]rune, bytes map[rune]byte) {
	bytes = map[rune]byte{}
	unused := rune(0x100)
	for b := range 256 {
		r := rune(b)
		if !unicode.IsPrint(r) || r == ' ' {
			r, unused = unused, unused+1
		}
		runes[b], bytes[r] = r, byte(b)
	}
	return runes, bytes
}()

func spellBytes(text string, _ bool) []string {
	spelled := make([]rune, len(text))
	for i := range spelled {
		spelled[i] = runeOfByte[text[i]]
	}
	return []string{string(spelled)}
}

// unspellBytes undoes spellBytes, and leaves alone a token that it cannot have spelled.
func unspellBytes(token string) string {
	var text []byte
	for _, r := range token {
		b, ok := byteOfRune[r]
		if !ok {
			return token
		}
		text = append(text, b)
	}
	return string(text)
}

// byteToken returns SentencePiece's token for a byte that nothing else covers.
func byteToken(b byte) string { return fmt.Sprintf("<0x%02X>", b) }

// unspellByteToken undoes byteToken, and leaves any other token alone.
func unspellByteToken(token string) string {
	var b byte
	if len(token) == len("<0x00>") && token[0] == '<' {
		if _, err := fmt.Sscanf(token, "<0x%02X>", &b); err == nil {
			return string([]byte{b})
		}
	}
	return token
}
