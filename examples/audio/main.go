// Command audio turns a WAV file into Whisper's log-mel features, saved as npy and drawn as a PNG.
//
//	go run ./examples/audio speech.wav
//
// It writes speech.npy and speech.png. The features are [bands, frames], with 100 frames a second.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"

	"github.com/tenon/tenon/audio"
	_ "github.com/tenon/tenon/backends"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/formats/npy"
)

type settings struct {
	backend, out string
	bands        int
	pad          bool
}

func main() {
	var s settings
	flag.StringVar(&s.backend, "backend", "auto", "a backend's name, or the path of a plugin")
	flag.StringVar(&s.out, "out", "", "the `name` to write, less .npy and .png; by default the sound's, unless those files exist")
	flag.IntVar(&s.bands, "bands", 80, "the number of mel bands")
	flag.BoolVar(&s.pad, "pad", true, "add silence up to a multiple of the 30 seconds that Whisper takes")
	flag.Parse()
	if flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: audio [flags] FILE.wav")
		flag.PrintDefaults()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, flag.Arg(0), s)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "audio:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, path string, s settings) error {
	sound, err := readWAV(path)
	if err != nil {
		return err
	}
	if s.out == "" {
		s.out = strings.TrimSuffix(path, filepath.Ext(path))
		for _, name := range []string{s.out + ".npy", s.out + ".png"} {
			if _, err := os.Stat(name); err == nil {
				return fmt.Errorf("%s exists: name the output with --out", name)
			}
		}
	}
	dev, err := core.Open(ctx, s.backend)
	if err != nil {
		return err
	}
	defer dev.Close()

	mono := core.Mean(core.FromSlice(dev, sound.samples, len(sound.samples)/sound.channels, sound.channels), 1)
	x := audio.Resample(mono, sound.rate, audio.WhisperRate)
	length := x.Dim(0)
	if s.pad {
		const clip = 30 * audio.WhisperRate
		x = core.Pad(x, []int{0}, []int{(clip - length%clip) % clip}, 0)
	}
	features := audio.WhisperFeatures(x, s.bands)
	if err := npy.Write(ctx, s.out+".npy", features); err != nil {
		return err
	}
	heard := core.Slice(features, 1, 0, max(length*100/audio.WhisperRate, 1))
	if err := draw(ctx, s.out+".png", heard); err != nil {
		return err
	}
	fmt.Printf("wrote %v features to %s.npy and %s.png\n", features.Shape(), s.out, s.out)
	return nil
}
