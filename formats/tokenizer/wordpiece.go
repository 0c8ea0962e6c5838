package tokenizer

import (
	"strings"
	"unicode/utf8"
)

// wordPiece is BERT's model: it takes the longest token that begins the word,
// again and again. A word that it cannot cover is one unknown token.
type wordPiece struct {
	vocabulary vocabulary
	prefix     string // marks a token that continues a word
	unknown    int64
	maxChars   int
}

func (w *wordPiece) encode(ids []int64, word string) []int64 {
	if utf8.RuneCountInString(word) > w.maxChars {
		return append(ids, w.unknown)
	}
	start := len(ids)
	for prefix := ""; word != ""; prefix = w.prefix {
		id, length := w.longest(prefix, word)
		if length == 0 {
			return append(ids[:start], w.unknown)
		}
		ids, word = append(ids, id), word[length:]
	}
	return ids
}

func (w *wordPiece) longest(prefix, word string) (id int64, length int) {
	for token := prefix + word; len(token) > len(prefix); token = token[:len(token)-1] {
		if id, ok := w.vocabulary[token]; ok {
			return id, len(token) - len(prefix)
		}
	}
	return 0, 0
}

var closeUp = strings.NewReplacer(" .", ".", " ?", "?", " !", "!", " ,", ",",
	" n't", "n't", " 'm", "'m", " 's", "'s", " 've", "'ve", " 're", "'re")

// joinWordPiece puts a space before each token that begins a word.
// Cleanup leaves it out before punctuation and English contractions.
func joinWordPiece(prefix string, cleanup bool) func(string) string {
	return func(token string) string {
		if rest, continues := strings.CutPrefix(token, prefix); continues {
			return rest
		}
		if cleanup {
			return closeUp.Replace(" " + token)
		}
		return " " + token
	}
}
