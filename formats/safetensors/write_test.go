package safetensors

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/quant"
	"github.com/tenon/tenon/formats/internal/must"
	"github.com/tenon/tenon/formats/tensorfile"
)

func TestWrittenBytes(t *testing.T) {
	device, path := must.Device(t), filepath.Join(t.TempDir(), "x.safetensors")
	must.OK(t, Write(t.Context(), path, map[string]*core.Tensor{
		"a": core.FromSlice(device, []uint8{5}), "b": core.T(core.FromSlice(device, []int16{0x0201, 0x0403}, 1, 2)),
	}, map[string]string{"k": "v"}))
	want := build(`{"__metadata__":{"k":"v"},"a":{"dtype":"U8","shape":[],"data_offsets":[4,5]},`+
		`"b":{"dtype":"I16","shape":[2,1],"data_offsets":[0,4]}}    `, 5)
	if got := must.Read(t, path); !bytes.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestShardsReadBackInEveryDType(t *testing.T) {
	device, path := must.Device(t), filepath.Join(t.TempDir(), "model.safetensors")
	tensors := map[string]*core.Tensor{"empty": core.Zeros(device, core.F32, 0, 2)}
	for dtype, name := range dtypeNames {
		tensors[name] = core.T(core.Cast(core.Reshape(core.Arange(device, core.I32, 0, 6, 1), 2, 3), dtype))
	}
	must.OK(t, WriteShards(t.Context(), path, tensors, nil, 100))
	file, err := OpenIndex(path + IndexSuffix)
	must.OK(t, err)
	must.Close(t, file)
	for name, want := range tensors {
		must.Match(t, name, must.Load(t, &tensorfile.Loader{File: file.File, Device: device}, name), want)
	}
	if shards, _ := Shards(path + IndexSuffix); len(shards) < 3 {
		t.Errorf("%d bytes went into the shards %v", file.Size(), shards)
	}
}

func TestFailedWritesLeaveTheOldFile(t *testing.T) {
	device, path := must.Device(t), must.Write(t, "x.safetensors", []byte("old"))
	good := core.Ones(device, core.F32, 2)
	for want, bad := range map[string]*core.Tensor{
		"no c128": core.Cast(good, core.C128), "out of range": core.Gather(good, core.Full(device, core.I64, 2), 0), "nil": nil,
	} {
		tensors := map[string]*core.Tensor{"a": good, "b": bad}
		must.Fail(t, Write(t.Context(), path, tensors, nil), path, `"b"`, want)
		must.Fail(t, WriteShards(t.Context(), path, tensors, nil, 1), `"b"`, want)
	}
	if left, _ := os.ReadDir(filepath.Dir(path)); len(left) != 1 || string(must.Read(t, path)) != "old" {
		t.Errorf("the folder holds %v, and the file %q", left, must.Read(t, path))
	}
}

func TestConvertingOnLoadHoldsNoSecondCopy(t *testing.T) {
	device, path := must.Device(t), filepath.Join(t.TempDir(), "x.safetensors")
	a, b := core.Normal(device, core.BF16, 1, 9000, 1024), core.Normal(device, core.F16, 2, 3, 1024)
	must.OK(t, Write(t.Context(), path, map[string]*core.Tensor{"a": a, "b": b}, nil))
	file, err := Open(path)
	must.OK(t, err)
	must.Close(t, file)
	whole := core.Concat(0, core.Cast(a, core.F32), core.Cast(b, core.F32))

	// The limit is less than the file, let alone the file and the result.
	small, err := core.Open(t.Context(), "cpu", core.WithMemoryLimit(17<<20))
	must.OK(t, err)
	must.Close(t, small)
	weights, err := (&tensorfile.Loader{File: file.File, Device: small, Format: quant.Int8}).Weights(t.Context(), "a", "b")
	must.OK(t, err)
	got, want := weights[0].(*core.Quantized), core.Quantize(whole, quant.Int8)
	must.Match(t, "blocks", core.CopyTo(t.Context(), device, got.Blocks), want.Blocks)
	must.Match(t, "scales", core.CopyTo(t.Context(), device, got.Scales), want.Scales)

	weights, err = (&tensorfile.Loader{File: file.File, Device: device, DType: core.F32}).Weights(t.Context(), "a", "b")
	must.OK(t, err)
	must.Match(t, "f32", weights[0].(*core.Tensor), whole)
}
