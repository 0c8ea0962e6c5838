package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/internal/gputest"
	"github.com/tenon/tenon/sdk/backendtest"
	"github.com/tenon/tenon/sdk/gpu/sim"
)

// buildInOwnModule builds the example as a vendor would, and returns the folder that holds the plugin.
func buildInOwnModule(t *testing.T) (folder string) {
	t.Helper()
	checkout, err := filepath.Abs("../..")
	gputest.Check(t, err)
	source, err := os.ReadFile("main.go")
	gputest.Check(t, err)
	folder = t.TempDir()
	gputest.Check(t, os.WriteFile(filepath.Join(folder, "main.go"), source, 0o644))
	for _, args := range [][]string{{"mod", "init", "example.com/demo"}, {"work", "init", ".", checkout}, {"build", "-o", "tenon-backend-demo"}} {
		command := exec.CommandContext(t.Context(), "go", args...)
		command.Dir = folder
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("go %v: %v\n%s", args, err, output)
		}
	}
	return folder
}

// The whole suite compiles thousands of kernels, so this takes what depends on the warp or the vendor's bf16 unless TENON_FULL is set.
func TestTheExampleConformsAtEachWarpWidth(t *testing.T) {
	_, err := sim.NewCompiler()
	gputest.Need(t, err)
	t.Setenv("TENON_BACKEND_PATH", buildInOwnModule(t))
	suite := backendtest.Suite{Backend: "demo", Jobs: 1}
	if os.Getenv("TENON_FULL") == "" {
		suite.Filter = regexp.MustCompile(`^tables/|^casts/(bf16.*f32|f32.*bf16)|^(softmax|cumsum|topk)/bf16/`)
	}
	for _, warp := range []int{32, 64, 128} {
		t.Run(strconv.Itoa(warp), func(t *testing.T) {
			t.Setenv("TENON_SIM_WARP", strconv.Itoa(warp))
			dev, err := core.Open(t.Context(), "demo")
			gputest.Check(t, err)
			defer dev.Close()
			if got := dev.BlockPolicy().Limits().WarpWidth; got != warp {
				t.Errorf("the plugin reports warps of %d", got)
			}
			gputest.Check(t, suite.Test(t.Context()))
		})
	}
}
