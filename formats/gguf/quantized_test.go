package gguf

import (
	"strings"
	"testing"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/quant"
	"github.com/tenon/tenon/formats/internal/must"
	"github.com/tenon/tenon/formats/tensorfile"
)

// The sample has blocks beside what llama.cpp's Python package makes of them; see testdata/generate.py.
func TestFormatsAgreeWithLlamaCpp(t *testing.T) {
	file, device := openSample(t), must.Device(t)
	loader := &tensorfile.Loader{File: file.File, Device: device}
	for name := range strings.FieldsSeq("q4_0 q4_1 q5_0 q5_1 q8_0 q4_k q5_k q6_k mxfp4") {
		want := must.Load(t, loader, name+".decoded")
		must.Match(t, name, must.Load(t, loader, name), want)
		if file.Has(name + ".encoded") {
			format, err := quant.Parse(name)
			must.OK(t, err)
			packed := core.Quantize(must.Load(t, loader, "source"), format)
			must.Match(t, "making "+name, core.Dequantize(packed, core.F32), must.Load(t, loader, name+".encoded"))
		}
	}

	entry, err := file.Entry("nvfp4")
	must.OK(t, err)
	packed := &core.Quantized{Format: quant.NVFP4, Blocks: core.FromReader(device, core.U8, entry.Reader(), 2, 72), Scales: core.Ones(device, core.F32, 2)}
	must.Match(t, "nvfp4", core.Dequantize(packed, core.F32), must.Load(t, loader, "nvfp4.decoded"))
}

func TestWeightsStackWhereFormatsAgree(t *testing.T) {
	loader := &tensorfile.Loader{File: openSample(t).File, Device: must.Device(t)}
	weights, err := loader.Weights(t.Context(), "q4_0", "q4_0.encoded", "q8_0", "source")
	if must.OK(t, err); len(weights) != 3 {
		t.Fatalf("got %d weights, want 3", len(weights))
	}
	want := core.Concat(0, must.Load(t, loader, "q4_0.decoded"), must.Load(t, loader, "q4_0.encoded"))
	must.Match(t, "the stack", core.Dequantize(weights[0].(*core.Quantized), core.F32), want)

	_, err = loader.Weights(t.Context(), "q4_0", "q4_k")
	must.Fail(t, err, sample, "q4_k", "width")
	_, err = loader.Weights(t.Context(), "iq4_nl")
	must.Fail(t, err, sample, "iq4_nl can be listed, but not loaded")
}
