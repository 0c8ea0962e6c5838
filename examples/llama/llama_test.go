package main

import (
	"encoding/binary"
	"encoding/json"
	"flag"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/quant"
	"github.com/tenon/tenon/formats/tokenizer"
)

var (
	backend = flag.String("backend", "cpu", "the backend to test")
	logits  = flag.String("logits", "testdata", "a folder that testdata/record_logits.sh has filled")
)

const published = "HuggingFaceTB/SmolLM2-135M-Instruct"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

func llama(t *testing.T, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	var out, log strings.Builder
	o, err := parseFlags(append([]string{"--backend", *backend}, args...))
	if err == nil {
		err = run(t.Context(), o, &out, &log)
	}
	return out.String(), log.String(), err
}

func generate(t *testing.T, args ...string) string {
	t.Helper()
	stdout, stderr, err := llama(t, args...)
	if check(t, err); !regexp.MustCompile(`decode: [\d.]+ tok/s\n$`).MatchString(stderr) {
		t.Errorf("standard error ends %q", stderr)
	}
	return stdout
}

func load(t *testing.T, name string) (*core.Device, *model, *tokenizer.Tokenizer) {
	t.Helper()
	device, err := core.Open(t.Context(), *backend)
	check(t, err)
	t.Cleanup(func() { check(t, device.Close()) })
	m, words, err := open(t.Context(), device, options{model: name, dtype: core.F32}, io.Discard)
	check(t, err)
	return device, m, words
}

func TestStory(t *testing.T) {
	folder := os.Getenv("TENON_TESTDATA")
	if folder == "" {
		t.Skip("set TENON_TESTDATA to the folder of public samples")
	}
	got := generate(t, "--model", filepath.Join(folder, "stories260K.gguf"), "--prompt", "", "--tokens", "40", "--temperature", "0")
	const want = "Once upon a time, there was a little girl named Lily. She loved to play outside in the park. One day, she saw a big, r\n"
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// The answers are from testdata/generate.py, one prompt at a time. A batch of 2 has sequences wait for pages.
func TestGreedyTokensAreThoseOfTransformers(t *testing.T) {
	var answers map[string][]struct {
		Prompt string
		IDs    []int64
	}
	check(t, json.Unmarshal(readFile(t, "testdata/answers.json"), &answers))
	for name, key := range map[string]string{"testdata/tiny": "tiny", "testdata/tiny.gguf": "tiny", published: published} {
		t.Run(name, func(t *testing.T) {
			if name == published && os.Getenv("TENON_FULL") == "" {
				t.Skip("set TENON_FULL=1 to download a published model")
			}
			_, _, words := load(t, name)
			args := []string{"--model", name, "--dtype", "f32", "--tokens", "24", "--temperature", "0"}
			var want strings.Builder
			for _, answer := range answers[key] {
				stream := words.NewStream()
				stream.Next(words.Encode(answer.Prompt)...)
				want.WriteString(answer.Prompt + stream.Next(answer.IDs...) + stream.Flush() + "\n")
				args = append(args, "--prompt", answer.Prompt)
			}
			for _, batch := range []string{"1", "2", "32"} {
				if got := generate(t, append(args, "--batch", batch)...); got != want.String() {
					t.Errorf("in batches of %s: got %q, want %q", batch, got, &want)
				}
			}
		})
	}
}

func TestSamplingDoesNotDependOnTheBatch(t *testing.T) {
	args := []string{"--model", "testdata/tiny", "--dtype", "f32", "--prompt", "a", "--tokens", "40", "--temperature", "1", "--top-p", "0.9"}
	first, second := generate(t, append(args, "--seed", "7")...), generate(t, append(args, "--seed", "8")...)
	if both := generate(t, append(args, "--seed", "7", "--copies", "2")...); both != first+second || first == second {
		t.Errorf("got %q together, and %q and %q alone", both, first, second)
	}
}

func TestQuantizingOnLoadGivesLlamaCppsBytes(t *testing.T) {
	device, _, _ := load(t, "testdata/tiny.gguf")
	for path, format := range map[string]quant.Format{"testdata/Q4_0.gguf": quant.Q4_0, "testdata/Q8_0.gguf": quant.Q8_0} {
		blocks := func(o options) (all []byte) {
			m, _, err := open(t.Context(), device, o, io.Discard)
			check(t, err)
			for _, l := range m.layers {
				for _, weight := range slices.Concat(l.qkv, l.out, l.gateUp, l.down) {
					data, err := core.ToBytes(t.Context(), weight.(*core.Quantized).Blocks)
					check(t, err)
					all = append(all, data...)
				}
			}
			return all
		}
		if !slices.Equal(blocks(options{model: "testdata/tiny.gguf", format: format}), blocks(options{model: path})) {
			t.Errorf("the weights differ from those of %s", path)
		}
	}
}

// llama.cpp rounds its KV cache to f16, so its logits are only close.
func TestLogitsAreCloseToLlamaCpps(t *testing.T) {
	recorded, err := filepath.Glob(filepath.Join(*logits, "*.logits"))
	if check(t, err); len(recorded) == 0 {
		t.Fatalf("%s has no logits", *logits)
	}
	for _, path := range recorded {
		device, m, words := load(t, strings.TrimSuffix(path, ".logits")+".gguf")
		want := make([]float32, m.Vocabulary)
		_, err := binary.Decode(readFile(t, path), binary.LittleEndian, want)
		check(t, err)
		got := logitsAfter(t, device, m, words.Encode("The quick brown fox"))

		// Logits matter only up to a constant, so their errors are measured about the mean.
		theirs := core.FromSlice(device, want, 1, len(want))
		ratio, err := core.ToSlice[float32](t.Context(), core.Div(core.Var(core.Sub(got, theirs), 0), core.Var(theirs, 0)))
		check(t, err)
		spread := math.Sqrt(float64(ratio[0]))
		if t.Logf("%s: the differences' spread is %.2g of the logits'", path, spread); !(spread < 0.01) {
			t.Fail()
		}
	}
}

// logitsAfter runs a prompt without Compile, in a cache of one page.
func logitsAfter(t *testing.T, device *core.Device, m *model, ids []int64) *core.Tensor {
	t.Helper()
	var caches []*core.Tensor
	for range m.layers {
		caches = append(caches, core.Zeros(device, m.dtype, 1, pageSize, 2*m.KVHeads, m.HeadDim))
	}
	cos, sin := core.RoPETables(device, len(ids), m.frequencies)
	return m.forward(step{
		tokens: core.FromSlice(device, ids, 1, len(ids)), slots: core.Unsqueeze(core.Arange(device, core.I32, 0, len(ids), 1), 0),
		rotation: core.Rotation{Cos: core.Unsqueeze(cos, 0), Sin: core.Unsqueeze(sin, 0), Interleaved: m.Interleaved},
		table:    core.Zeros(device, core.I32, 1, 1), lengths: core.Full(device, core.I32, len(ids), 1),
	}, caches)
}

func TestSettingsThatAreNotImplementedAreErrors(t *testing.T) {
	original := string(readFile(t, "testdata/tiny/config.json"))
	for _, c := range []struct{ old, new, want string }{
		{`"model_type": "llama"`, `"model_type": "qwen2"`, `architecture "qwen2"`},
		{`"silu"`, `"gelu"`, `activation "gelu"`},
		{`"mlp_bias": false`, `"mlp_bias": true`, "bias"},
		{`"llama3"`, `"yarn"`, `rope scaling "yarn"`},
		{`"factor": 8.0`, `"factor": 0`, "rope settings"},
		{`"use_cache": true`, `"partial_rotary_factor": 0.5`, "part of a head"},
		{`"use_cache": true`, `"quantization_config": {}`, "quantization_config"},
		{`"use_cache": true`, `"sliding_window": 1`, "context of 1"},
		{`"num_hidden_layers": 2`, `"num_hidden_layers": 1`, `"model.layers.1.`},
		{`"num_hidden_layers": 2`, `"num_hidden_layers": 2000000000`, `no tensor is named "model.layers.2.`},
		{`"head_dim": 16`, `"head_dim": 8`, "is [64 32], and the model's settings make it [32 32]"},
		{`"tie_word_embeddings": true`, `"tie_word_embeddings": false`, "lm_head.weight"},
	} {
		folder := t.TempDir()
		check(t, os.CopyFS(folder, os.DirFS("testdata/tiny")))
		check(t, os.WriteFile(filepath.Join(folder, "config.json"), []byte(strings.Replace(original, c.old, c.new, 1)), 0o600))
		if _, _, err := llama(t, "--model", folder, "--tokens", "1"); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want an error that mentions %q", c.new, err, c.want)
		}
	}
}

func TestRandomModelPrintsIDs(t *testing.T) {
	if os.Getenv("TENON_FULL") == "" {
		t.Skip("set TENON_FULL=1 to draw 135 million weights")
	}
	got := generate(t, "--model", "random:135m", "--quantize", "int8", "--tokens", "2")
	if !regexp.MustCompile(`^\[\d+( \d+){31}\] \d+ \d+\n$`).MatchString(got) {
		t.Errorf("got %q, want 32 ids in brackets and 2 more", got)
	}
}
