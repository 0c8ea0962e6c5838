package moduletest

import (
	"debug/elf"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// outsideModule makes testdata/outside a module of its own, which takes tenon from this checkout.
func outsideModule(t *testing.T) (dir string) {
	t.Helper()
	dir = t.TempDir()
	checkout, err := filepath.Abs(root)
	must(t, err, os.CopyFS(dir, os.DirFS("testdata/outside")))
	// The same requirements and sums need no network.
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join(checkout, name))
		must(t, err, os.WriteFile(filepath.Join(dir, name), text, 0o600))
	}
	goCommand(t, dir, nil, "mod", "edit", "-module=example.com/outside", "-require="+module+"@v0.0.0", "-replace="+module+"="+checkout)
	return dir
}

func TestProgramInAnotherModule(t *testing.T) {
	const want = "cpu [2 4 6]\n"
	dir := outsideModule(t)
	if got := goCommand(t, dir, nil, "run", "."); got != want {
		t.Errorf("go run printed %q, want %q", got, want)
	}

	program := filepath.Join(t.TempDir(), "program.exe")
	goCommand(t, dir, []string{"CGO_ENABLED=0"}, "build", "-o", program)
	cmd := exec.CommandContext(t.Context(), program)
	cmd.Env = []string{}
	if got, err := cmd.CombinedOutput(); err != nil || string(got) != want {
		t.Errorf("with no environment, the program printed %q and ended with %v", got, err)
	}
	if runtime.GOOS == "linux" {
		binary, err := elf.Open(program)
		must(t, err)
		defer binary.Close()
		if binary.Section(".interp") != nil {
			t.Error("the program needs a dynamic loader")
		}
	}
}
