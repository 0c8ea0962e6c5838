// Command llama generates text with a Llama-family model.
//
//	go run ./examples/llama --model HuggingFaceTB/SmolLM2-135M-Instruct --prompt "The capital of France is"
//
// Read model.go for the network, and engine.go for continuous batching over a paged KV cache.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"

	_ "github.com/tenon/tenon/backends"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/quant"
	"github.com/tenon/tenon/formats/tokenizer"
)

type options struct {
	model, backend        string
	prompts               []string
	tokens, copies, batch int
	ignoreEnd             bool
	sampling              core.Sampling
	dtype                 core.DType
	format                quant.Format
}

func parseFlags(args []string) (options, error) {
	var o options
	flags := flag.NewFlagSet("llama", flag.ExitOnError)
	flags.StringVar(&o.model, "model", "", "a GGUF file, a Hugging Face folder or name, or random:135m, random:1b or random:8b")
	flags.StringVar(&o.backend, "backend", "auto", "a backend's name, or the path of a plugin")
	flags.Func("prompt", "the `text` to continue; repeat it for a batch", func(text string) error {
		o.prompts = append(o.prompts, text)
		return nil
	})
	flags.IntVar(&o.tokens, "tokens", 128, "the most tokens to add to each prompt, within the model's context")
	flags.IntVar(&o.copies, "copies", 1, "how many times to continue each prompt")
	flags.IntVar(&o.batch, "batch", 32, "the most sequences that run at once")
	flags.BoolVar(&o.ignoreEnd, "ignore-end", false, "go on past the model's end tokens")
	flags.Float64Var(&o.sampling.Temperature, "temperature", 0.7, "0 always takes the likeliest token")
	flags.IntVar(&o.sampling.TopK, "top-k", 0, "draw from this many of the likeliest tokens; 0 is all")
	flags.Float64Var(&o.sampling.TopP, "top-p", 1, "draw from the likeliest tokens that hold this much probability")
	flags.Uint64Var(&o.sampling.Seed, "seed", 0, "the first sequence's seed; each next one adds 1")
	flags.Func("dtype", "compute in this `dtype`: f32, bf16 or f16 (default: the weights', or f32 if they are quantized)",
		func(name string) error { return o.dtype.UnmarshalText([]byte(name)) })
	flags.Func("quantize", "convert the weights to this `format` on loading, such as q4_0 or q8_0",
		func(name string) error { return o.format.UnmarshalText([]byte(name)) })
	err := flags.Parse(args)
	if len(o.prompts) == 0 {
		o.prompts = []string{""}
	}
	switch s := o.sampling; {
	case o.model == "":
		return o, errors.New("--model is required; try HuggingFaceTB/SmolLM2-135M-Instruct")
	case flags.NArg() > 0:
		return o, fmt.Errorf("%q is not a flag; a prompt goes after --prompt", flags.Arg(0))
	case o.tokens < 0 || o.batch < 1 || o.copies < 1 || o.copies > maxCopies:
		return o, fmt.Errorf("--tokens must be 0 or more, --batch 1 or more, and --copies from 1 to %d", maxCopies)
	case !(s.Temperature >= 0 && s.TopK >= 0 && s.TopP > 0 && s.TopP <= 1):
		return o, errors.New("--temperature and --top-k must be 0 or more, and --top-p above 0 and at most 1")
	case !slices.Contains([]core.DType{0, core.F32, core.BF16, core.F16}, o.dtype):
		return o, errors.New("--dtype must be f32, bf16 or f16")
	case o.format.Valid() && !o.format.Writable():
		return o, fmt.Errorf("--quantize: %v can be read, but not made", o.format)
	}
	return o, err
}

const maxCopies = 1 << 16

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	o, err := parseFlags(os.Args[1:])
	if err == nil {
		err = run(ctx, o, os.Stdout, os.Stderr)
	}
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "llama:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, stdout, log io.Writer) (err error) {
	device, err := core.Open(ctx, o.backend)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, device.Close()) }()
	start := time.Now()
	m, words, err := open(ctx, device, o, log)
	if err != nil {
		return err
	}
	if o.ignoreEnd {
		m.End = nil
	}

	out := newOutput(stdout, len(o.prompts)*o.copies)
	var sequences []*sequence
	length := 1
	for i := range len(o.prompts) * o.copies {
		s, err := newSequence(ctx, device, m, words, o, i, out)
		if err != nil {
			return err
		}
		if len(s.ids) < s.limit {
			sequences, length = append(sequences, s), max(length, s.limit)
		}
	}
	e := newEngine(device, m, o.sampling, max(min(o.batch, len(sequences)), 1), length)
	if err := e.warmUp(ctx); err != nil {
		return err
	}
	ready := time.Since(start)
	if err := cmp.Or(e.run(ctx, sequences), out.err); err != nil {
		return err
	}
	fmt.Fprintf(log, "%s, %v; load and warm-up: %.2f s; prefill: %v; decode: %v\n", device.Name(), m.dtype, ready.Seconds(), e.prefill, e.decode)
	return nil
}

func (t tally) String() string {
	return fmt.Sprintf("%.1f tok/s", float64(t.tokens)/max(t.time, 1).Seconds())
}

// open loads the model that the options name. A random one has no tokenizer.
func open(ctx context.Context, device *core.Device, o options, log io.Writer) (*model, *tokenizer.Tokenizer, error) {
	if size, ok := strings.CutPrefix(o.model, "random:"); ok {
		m, err := randomModel(device, size, cmp.Or(o.dtype, core.BF16), o.format)
		return m, nil, err
	}
	var c *checkpoint
	info, err := os.Stat(o.model)
	if err == nil && !info.IsDir() || strings.HasSuffix(o.model, ".gguf") {
		c, err = openGGUF(o.model)
	} else {
		c, err = openHuggingFace(ctx, o.model, log)
	}
	if err != nil {
		return nil, nil, err
	}
	m, err := c.load(ctx, device, o.dtype, o.format, log)
	return m, c.tokenizer, errors.Join(err, c.file.Close())
}

// newSequence starts the ith text, and prints its prompt.
func newSequence(ctx context.Context, device *core.Device, m *model, words *tokenizer.Tokenizer, o options, i int, out *output) (*sequence, error) {
	seed, prompt := o.sampling.Seed+uint64(i), o.prompts[i/o.copies]
	s := &sequence{random: rand.New(rand.NewPCG(seed, 0))}
	if words == nil {
		var err error
		if s.ids, err = randomPrompt(ctx, device, m.Vocabulary, seed); err != nil {
			return nil, err
		}
		prompt = fmt.Sprint(s.ids)
		s.emit = func(done bool, ids ...int64) { out.add(i, " "+strings.Trim(fmt.Sprint(ids), "[]"), done) }
	} else {
		if s.ids = words.Encode(prompt); len(s.ids) == 0 {
			s.ids = []int64{m.Start}
		}
		stream := words.NewStream()
		stream.Next(s.ids...)
		s.emit = func(done bool, ids ...int64) {
			text := stream.Next(ids...)
			if done {
				text += stream.Flush()
			}
			out.add(i, text, done)
		}
	}
	if len(s.ids) >= m.Context {
		return nil, fmt.Errorf("a prompt of %d tokens leaves no room in the model's context of %d", len(s.ids), m.Context)
	}
	s.limit = len(s.ids) + min(o.tokens, m.Context-len(s.ids))
	out.add(i, prompt, o.tokens == 0)
	return s, nil
}
