package main

import (
	"bytes"
	"context"
	"image"
	"image/color"
	"image/png"
	"os"

	"github.com/tenon/tenon/core"
)

// draw writes features [bands, frames] as a picture, with low pitches at the bottom and loud ones bright.
func draw(ctx context.Context, path string, features *core.Tensor) error {
	const zoom = 3
	// Whisper's features span a range of 2 below their peak.
	levels := core.MulScalar(core.AddScalar(core.Sub(features, core.Max(features)), 2), 255.0/2)
	rows := core.RepeatInterleave(core.Flip(core.Cast(levels, core.U8), 0), 0, zoom)
	pixels, err := core.ToSlice[uint8](ctx, rows)
	if err != nil {
		return err
	}
	picture := &image.Paletted{Pix: pixels, Stride: rows.Dim(1), Rect: image.Rect(0, 0, rows.Dim(1), rows.Dim(0)), Palette: embers()}
	var file bytes.Buffer
	if err := png.Encode(&file, picture); err != nil {
		return err
	}
	return os.WriteFile(path, file.Bytes(), 0o666)
}

// embers runs from black through red and yellow to white.
func embers() (palette color.Palette) {
	for level := range 256 {
		channel := func(third int) uint8 { return uint8(min(max(3*level-255*third, 0), 255)) }
		palette = append(palette, color.RGBA{R: channel(0), G: channel(1), B: channel(2), A: 255})
	}
	return palette
}
