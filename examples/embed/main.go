// Command embed prints a sentence embedding for each text, as a JSON array on a line.
//
//	go run ./examples/embed "A cat sits on a mat" "Stocks fell sharply"
//
// With no text among its arguments, it embeds each line of standard input.
package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	_ "github.com/tenon/tenon/backends"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/examples/internal/progress"
	"github.com/tenon/tenon/formats/hub"
	"github.com/tenon/tenon/formats/tensorfile"
	"github.com/tenon/tenon/formats/tokenizer"
)

// batchTokens bounds a batch, padding included.
const batchTokens = 1024

func main() {
	model := flag.String("model", "sentence-transformers/all-MiniLM-L6-v2", "a Hugging Face folder or name")
	backend := flag.String("backend", "auto", "a backend's name, or the path of a plugin")
	flag.Parse()
	texts, err := flag.Args(), error(nil)
	if len(texts) == 0 {
		texts, err = readLines(os.Stdin)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	if err == nil {
		err = run(ctx, *model, *backend, texts, os.Stdout, os.Stderr)
	}
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "embed:", err)
		os.Exit(1)
	}
}

func readLines(r io.Reader) (lines []string, err error) {
	text, err := io.ReadAll(transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	for line := range strings.Lines(string(text)) {
		lines = append(lines, strings.TrimRight(line, "\r\n"))
	}
	return lines, err
}

func run(ctx context.Context, name, backend string, texts []string, stdout, log io.Writer) (err error) {
	device, err := core.Open(ctx, backend)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, device.Close()) }()
	model, words, err := open(ctx, device, name, log)
	if err != nil {
		return err
	}

	start := time.Now()
	ids := make([][]int64, len(texts))
	for i, text := range texts {
		if text = strings.TrimSpace(text); model.Lowercase {
			text = strings.ToLower(text)
		}
		ids[i] = words.Truncate(words.Encode(text), model.MaxTokens)
	}
	embeddings, err := embedAll(ctx, device, model, ids)
	if err != nil {
		return err
	}
	fmt.Fprintf(log, "%s: %.1f texts/s\n", device.Name(), float64(len(texts))/time.Since(start).Seconds())

	buffered := bufio.NewWriter(stdout)
	encoder := json.NewEncoder(buffered)
	for _, embedding := range embeddings {
		err = cmp.Or(err, encoder.Encode(embedding))
	}
	return cmp.Or(err, buffered.Flush())
}

func open(ctx context.Context, device *core.Device, name string, log io.Writer) (*bert, *tokenizer.Tokenizer, error) {
	files, err := hub.Open(name)
	if err != nil {
		return nil, nil, err
	}
	files.Progress = progress.On(log)
	s, err := readSettings(ctx, files)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", name, err)
	}
	words, err := tokenizer.FromHub(ctx, files)
	if err != nil {
		return nil, nil, err
	}
	weights, err := files.Weights(ctx)
	if err != nil {
		return nil, nil, err
	}
	model, err := loadBERT(ctx, s, tensorfile.Loader{File: weights.File, Device: device, DType: core.F32})
	return model, words, errors.Join(err, weights.Close())
}

// embedAll batches texts of like length together, so that little of a batch is padding.
func embedAll(ctx context.Context, device *core.Device, model *bert, texts [][]int64) ([][]float32, error) {
	order := make([]int, len(texts))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int { return len(texts[j]) - len(texts[i]) })

	embed := core.Compile(func(in ...*core.Tensor) []*core.Tensor { return []*core.Tensor{model.embed(in[0], in[1])} })
	defer embed.Free()
	embeddings := make([][]float32, len(texts))
	for len(order) > 0 {
		width := max(len(texts[order[0]]), 1)
		batch := order[:min(max(batchTokens/width, 1), len(order))]
		ids, lengths := make([]int64, len(batch)*width), make([]int64, len(batch))
		for row, i := range batch {
			lengths[row] = int64(copy(ids[row*width:], texts[i]))
		}
		scope := device.NewScope()
		result := embed.Call(core.FromSlice(scope, ids, len(batch), width), core.FromSlice(scope, lengths, len(batch)))[0]
		values, err := core.ToSlice[float32](ctx, result)
		if scope.Close(); err != nil {
			return nil, err
		}
		for row, i := range batch {
			embeddings[i] = values[row*result.Dim(1):][:result.Dim(1)]
		}
		order = order[len(batch):]
	}
	return embeddings, nil
}
