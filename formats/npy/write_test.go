package npy

import (
	"path/filepath"
	"testing"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/formats/internal/must"
	"github.com/tenon/tenon/formats/tensorfile"
)

func load(t *testing.T, device *core.Device, path string) *core.Tensor {
	t.Helper()
	file, err := Open(path)
	must.OK(t, err)
	must.Close(t, file)
	return must.Load(t, &tensorfile.Loader{File: file, Device: device}, file.Entries[0].Name)
}

func TestEveryOrderLoadsAlike(t *testing.T) {
	device := must.Device(t)
	for name, data := range spellings {
		must.Match(t, name, load(t, device, must.Write(t, "x.npy", data)), core.FromSlice(device, []uint16{1, 2, 3, 4, 5, 6}, 2, 3))
	}
}

func TestWrittenFilesReadBack(t *testing.T) {
	device, path := must.Device(t), filepath.Join(t.TempDir(), "x.npy")
	for dtype := range typeCodes {
		for _, shape := range [][]int{{}, {5}, {2, 3, 4}, {0, 2}} {
			want := core.Transpose(core.Cast(core.MulScalar(core.Uniform(device, core.F32, 1, shape...), 100), dtype))
			must.OK(t, Write(t.Context(), path, want))
			t.Run(dtype.String(), func(t *testing.T) { must.Match(t, "x", load(t, device, path), want) })
		}
	}
	must.Fail(t, Write(t.Context(), path, core.Ones(device, core.BF16, 1)), path, "no bf16")
}
