package tokenizer_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tenon/tenon/formats/gguf"
	"github.com/tenon/tenon/formats/hub"
	"github.com/tenon/tenon/formats/internal/must"
	"github.com/tenon/tenon/formats/tokenizer"
)

// An answer is what Hugging Face's library gives; see testdata/generate.py.
type answer struct {
	Text, Decoded string
	IDs           []int64
}

func open(tb testing.TB, name string) *tokenizer.Tokenizer {
	tb.Helper()
	path := filepath.Join("testdata", name)
	if strings.Contains(name, "/") {
		if os.Getenv("TENON_FULL") == "" {
			tb.Skip("set TENON_FULL=1 to download published tokenizers")
		}
		model, err := hub.Open(name)
		must.OK(tb, err)
		path, err = model.Path(tb.Context(), "tokenizer.json")
		must.OK(tb, err)
	}
	tok, err := tokenizer.Open(path)
	must.OK(tb, err)
	return tok
}

func TestAgreesWithHuggingFace(t *testing.T) {
	var answers map[string][]answer
	must.OK(t, json.Unmarshal(must.Read(t, "testdata/answers.json"), &answers))
	for name, wants := range answers {
		t.Run(name, func(t *testing.T) {
			tok := open(t, name)
			for _, want := range wants {
				if got := tok.Encode(want.Text); !slices.Equal(got, want.IDs) {
					t.Errorf("Encode(%q)\n got %v\nwant %v", want.Text, got, want.IDs)
				}
				if got := tok.Decode(want.IDs); got != want.Decoded {
					t.Errorf("Decode(%v)\n got %q\nwant %q", want.IDs, got, want.Decoded)
				}
			}
		})
	}
}

func TestStreamGivesWholeCharacters(t *testing.T) {
	const text = "a 🙂 世界"
	for _, name := range []string{"llama2.json", "llama3.json"} {
		tok := open(t, name)
		stream, got := tok.NewStream(), ""
		for _, id := range tok.Encode(text) {
			got += stream.Next(id)
		}
		if got += stream.Flush(); got != text {
			t.Errorf("%s: got %q, want %q", name, got, text)
		}
	}
}

func TestTruncateKeepsSpecialTokens(t *testing.T) {
	tok := open(t, "bert-cased.json")
	ids := []int64{1, 7, 8, 9, 2}
	for limit, want := range map[int][]int64{9: ids, 5: ids, 4: {1, 7, 8, 2}, 0: {1, 2}} {
		if got := tok.Truncate(ids, limit); !slices.Equal(got, want) {
			t.Errorf("limit %d: got %v, want %v", limit, got, want)
		}
	}
}

func TestUnsupportedSettingsAreErrors(t *testing.T) {
	good := must.Read(t, "testdata/llama3.json")
	for _, change := range [][2]string{
		{`"BPE"`, `"Unigram"`},
		{`"Isolated"`, `"Removed"`},
		{`"normalizer":null`, `"normalizer":{"type":"Precompiled"}`},
		{`"TemplateProcessing"`, `"RobertaProcessing"`},
		{`"dropout":null`, `"dropout":0.1`},
		{`"single_word":false`, `"single_word":true`},
	} {
		path := must.Write(t, "tokenizer.json", bytes.Replace(good, []byte(change[0]), []byte(change[1]), 1))
		if _, err := tokenizer.Open(path); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("%s: got %v, want ErrUnsupported", change[1], err)
		}
	}
}

// The ids are those of llama.cpp's llama-tokenize.
func TestSentencePieceFromGGUF(t *testing.T) {
	file, err := gguf.Open(must.Sample(t, "stories260K.gguf"))
	must.OK(t, err)
	must.Close(t, file)
	tok, err := tokenizer.FromGGUF(file)
	must.OK(t, err)
	for text, want := range map[string][]int64{
		"":                                  {1},
		"Once upon a time, there was Lily.": {1, 403, 407, 261, 378, 432, 383, 286, 317, 426},
		" two  spaces\n":                    {1, 410, 259, 424, 414, 410, 262, 427, 412, 331, 419, 13},
		"café 42 你🙂":                        {1, 280, 412, 431, 485, 410, 484, 479, 410, 231, 192, 163, 243, 162, 156, 133},
	} {
		if got := tok.Encode(text); !slices.Equal(got, want) {
			t.Errorf("Encode(%q)\n got %v\nwant %v", text, got, want)
		}
		if got := tok.Decode(want); got != text {
			t.Errorf("Decode(%v) = %q, want %q", want, got, text)
		}
	}
}

func FuzzRoundTrip(f *testing.F) {
	tok := open(f, "llama3.json")
	f.Add("it's 12345  é🙂\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		got := tok.Decode(tok.Encode(text))
		if utf8.ValidString(text) && !strings.Contains(text, "<") && got != text {
			t.Errorf("got %q, want %q", got, text)
		}
	})
}
