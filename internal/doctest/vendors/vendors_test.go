package vendors

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/tenon/tenon/internal/gputest"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/backendtest"
	"github.com/tenon/tenon/sdk/gpu/sim"
)

func init() { sdk.Register(acme{}) }

func TestProductsConform(t *testing.T) {
	suite := backendtest.Suite{Backend: "acme", Filter: regexp.MustCompile(`^matmul/f32/`)}
	if err := suite.Test(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func init() { sdk.Register(special{sim.Warp32}) }

func TestASpecializationConforms(t *testing.T) {
	_, err := sim.NewCompiler()
	gputest.Need(t, err)
	kernels := t.TempDir()
	t.Setenv("TENON_GPU_DUMP", kernels)
	gputest.Check(t, backendtest.Suite{Backend: "special", Filter: regexp.MustCompile(`^square/bf16/`)}.Test(t.Context()))
	if used, _ := filepath.Glob(filepath.Join(kernels, "square-*.cu")); len(used) != 1 {
		t.Errorf("the vendor's kernels that ran are %q", used)
	}
}
