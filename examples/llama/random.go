package main

import (
	"context"
	"fmt"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/quant"
)

// randomSizes are those of SmolLM2-135M, Llama 3.2 1B and Llama 3.1 8B.
var randomSizes = map[string]config{
	"135m": {Layers: 30, Hidden: 576, FeedForward: 1536, Heads: 9, KVHeads: 3, Vocabulary: 49152},
	"1b":   {Layers: 16, Hidden: 2048, FeedForward: 8192, Heads: 32, KVHeads: 8, Vocabulary: 128256},
	"8b":   {Layers: 32, Hidden: 4096, FeedForward: 14336, Heads: 32, KVHeads: 8, Vocabulary: 128256},
}

// randomModel draws a model on the device, to measure speed without a download.
func randomModel(device *core.Device, size string, dtype core.DType, format quant.Format) (*model, error) {
	c, ok := randomSizes[size]
	if !ok {
		return nil, fmt.Errorf("there is no random model of size %q: want 135m, 1b or 8b", size)
	}
	c.Architecture, c.Activation, c.Tied = "llama", defaults.Activation, true
	c.Context, c.Epsilon, c.RopeBase, c.RotaryShare = 1<<17, defaults.Epsilon, defaults.RopeBase, defaults.RotaryShare
	if err := c.complete(); err != nil {
		return nil, err
	}
	return loadModel(c, dtype, &randomSource{device: device, dtype: dtype, format: format})
}

// randomPrompt draws 32 ids on the device.
func randomPrompt(ctx context.Context, device *core.Device, vocabulary int, seed uint64) ([]int64, error) {
	scope := device.NewScope()
	defer scope.Close()
	return core.ToSlice[int64](ctx, core.Cast(core.MulScalar(core.Uniform(scope, core.F32, seed, 32), vocabulary-1), core.I64))
}

type randomSource struct {
	device *core.Device
	dtype  core.DType
	format quant.Format
	seed   uint64
}

func (s *randomSource) vector(_ string, length int) *core.Tensor {
	return core.Ones(s.device, s.dtype, length)
}

func (s *randomSource) matrices(width int, parts ...part) projection {
	rows := 0
	for _, part := range parts {
		rows += part.rows
	}
	if !s.format.Valid() {
		return projection{s.draw(s.device, rows, width)}
	}
	packed := &core.Quantized{Format: s.format, Blocks: core.Zeros(s.device, core.U8, rows, width/s.format.BlockLength()*s.format.BlockBytes())}
	if s.format.Scaled() {
		packed.Scales = core.Zeros(s.device, core.F32, rows)
	}
	const slabRows = 512 // no more than these are ever held as plain numbers
	for start := 0; start < rows; start += slabRows {
		scope, stop := s.device.NewScope(), min(start+slabRows, rows)
		slab := core.Quantize(s.draw(scope, stop-start, width), s.format)
		if core.CopyInto(core.Slice(scope.Use(packed.Blocks), 0, start, stop), slab.Blocks); s.format.Scaled() {
			core.CopyInto(core.Slice(scope.Use(packed.Scales), 0, start, stop), slab.Scales)
		}
		scope.Close()
	}
	return projection{packed}
}

func (s *randomSource) draw(owner core.Owner, rows, width int) *core.Tensor {
	s.seed++
	weight, deviation := core.Normal(owner, s.dtype, s.seed, rows, width), core.Full(owner, s.dtype, 0.02)
	defer deviation.Free()
	return core.MulInto(weight, weight, deviation)
}

// err is nil, since a tensor that fails on the device carries its own error.
func (s *randomSource) err() error { return nil }
