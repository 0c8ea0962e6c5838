package tokenizer

import (
	"iter"
	"slices"
	"strings"
	"unicode"
)

// An addedToken is found in text as a whole, and never split by the model.
type addedToken struct {
	ID         int64  `json:"id"`
	Content    string `json:"content"`
	Special    bool   `json:"special"`
	Normalized bool   `json:"normalized"`
	SingleWord bool   `json:"single_word"`
	LStrip     bool   `json:"lstrip"` // it swallows the spaces before it
	RStrip     bool   `json:"rstrip"` // and those after it
}

// addedTokens lists tokens by their first byte, longest first.
type addedTokens [256][]addedToken

func (a *addedTokens) add(token addedToken) {
	if token.Content == "" {
		return
	}
	list := &a[token.Content[0]]
	at, _ := slices.BinarySearchFunc(*list, len(token.Content), func(t addedToken, length int) int {
		return length - len(t.Content)
	})
	*list = slices.Insert(*list, at, token)
}

// A segment is ordinary text, and the id of the added token after it, if there is one.
type segment struct {
	text  string
	token []int64
}

func (a *addedTokens) segments(text string) iter.Seq[segment] {
	return func(yield func(segment) bool) {
		for {
			start, token := a.find(text)
			if token == nil {
				yield(segment{text: text})
				return
			}
			before, after := text[:start], text[start+len(token.Content):]
			if token.LStrip {
				before = strings.TrimRightFunc(before, unicode.IsSpace)
			}
			if token.RStrip {
				after = strings.TrimLeftFunc(after, unicode.IsSpace)
			}
			if !yield(segment{before, []int64{token.ID}}) {
				return
			}
			text = after
		}
	}
}

// find returns the longest of the tokens that start earliest in text.
func (a *addedTokens) find(text string) (start int, _ *addedToken) {
	for start := range len(text) {
		candidates := a[text[start]]
		for i := range candidates {
			if strings.HasPrefix(text[start:], candidates[i].Content) {
				return start, &candidates[i]
			}
		}
	}
	return 0, nil
}
