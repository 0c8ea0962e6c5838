package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/reference"
)

const plugin = "tenon-backend-outside"

// TestMain makes the test binary a backend, when it is run under a backend's name.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == plugin {
		sdk.Serve(reference.Backend{})
	}
	m.Run()
}

func TestRunsOnWhatIsInstalled(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("PATH", "")
	t.Setenv("TENON_BACKEND_PATH", folder)
	var out strings.Builder
	if err := run(t.Context(), &out); err == nil || !strings.Contains(err.Error(), "go install") {
		t.Errorf("with nothing installed, got the error %v", err)
	}

	self, err := os.Executable()
	if err == nil {
		err = os.Symlink(self, filepath.Join(folder, plugin))
	}
	if err == nil {
		err = run(t.Context(), &out)
	}
	if text := out.String(); err != nil || !strings.HasPrefix(text, "outside (") || !strings.HasSuffix(text, "[0.090 0.245 0.665]\n") {
		t.Errorf("got the error %v after:\n%s", err, text)
	}
}
