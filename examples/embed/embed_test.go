package main

import (
	"encoding/json"
	"flag"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var backend = flag.String("backend", "cpu", "the backend to test")

const published = "sentence-transformers/all-MiniLM-L6-v2"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The answers are from testdata/generate.py. The texts differ in length, so most are padded and one is cut short.
func TestEmbeddingsAreThoseOfSentenceTransformers(t *testing.T) {
	var answers struct {
		Texts      []string
		Embeddings map[string][][]float64
	}
	text, err := os.ReadFile("testdata/answers.json")
	check(t, err)
	check(t, json.Unmarshal(text, &answers))
	for name, key := range map[string]string{"testdata/tiny": "tiny", published: published} {
		t.Run(name, func(t *testing.T) {
			if name == published && os.Getenv("TENON_FULL") == "" {
				t.Skip("set TENON_FULL=1 to download a published model")
			}
			var out strings.Builder
			check(t, run(t.Context(), name, *backend, answers.Texts, &out, io.Discard))
			lines := json.NewDecoder(strings.NewReader(out.String()))
			for i, want := range answers.Embeddings[key] {
				var got []float64
				check(t, lines.Decode(&got))
				if !slices.EqualFunc(got, want, func(g, w float64) bool { return math.Abs(g-w) < 1e-5 }) {
					t.Errorf("%.20q: got %.6f..., want %.6f...", answers.Texts[i], got[:4], want[:4])
				}
			}
		})
	}
}

func TestSettingsThatAreNotImplementedAreErrors(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{"config.json", `{"model_type": "mpnet"}`, `"mpnet"`},
		{"modules.json", `[{"type": "models.Transformer"}, {"type": "models.Pooling"}, {"type": "models.Dense"}]`, `"Dense"`},
		{"1_Pooling/config.json", `{"pooling_mode_max_tokens": true}`, "max_tokens"},
		{"config_sentence_transformers.json", `{"default_prompt_name": "query"}`, "default prompt"},
	} {
		folder := t.TempDir()
		check(t, os.CopyFS(folder, os.DirFS("testdata/tiny")))
		check(t, os.WriteFile(filepath.Join(folder, c.file), []byte(c.text), 0o600))
		if err := run(t.Context(), folder, *backend, []string{"a"}, io.Discard, io.Discard); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want an error that mentions %s", c.file, err, c.want)
		}
	}
}

func TestLinesFromWindows(t *testing.T) {
	got, err := readLines(strings.NewReader("\uFEFFone\r\n\r\ntwo"))
	if want := []string{"one", "", "two"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
