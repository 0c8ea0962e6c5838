package dl_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/gputest"
	"github.com/tenon/tenon/sdk/gpu/dl"
)

const name = "libtenontest.so"

// install builds a library in a new folder.
func install(t *testing.T, source string) (folder string) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("this builds a Unix library")
	}
	folder = filepath.Join(t.TempDir(), "a [folder]")
	gputest.Check(t, os.Mkdir(folder, 0o755))
	gputest.CompileC(t, source, "-shared", "-fPIC", "-o", filepath.Join(folder, name))
	return folder
}

func version(folders ...string) (int32, error) {
	return dl.Load(dl.Search{Names: []string{name}, Folders: folders}, func(library *dl.Library) (int32, error) {
		var api struct {
			Version func() int32 `c:"version"`
		}
		if err := library.Bind(&api, "c"); err != nil {
			return 0, err
		}
		return api.Version(), nil
	})
}

func TestTheFirstCopyThatWorksIsUsed(t *testing.T) {
	good, old, broken := install(t, `extern "C" int version() { return 7; }`), install(t, ""), t.TempDir()
	gputest.Check(t, os.WriteFile(filepath.Join(broken, name), []byte("not a library"), 0o644))
	if got, err := version(t.TempDir(), broken, old, good); got != 7 || err != nil {
		t.Errorf("got %d, %v", got, err)
	}
	if _, err := version(broken, old); errors.Is(err, dl.ErrNotFound) || !strings.Contains(err.Error(), broken) || !strings.Contains(err.Error(), "lacks version") {
		t.Errorf("the error does not say what is wrong with each: %v", err)
	}
	if found := dl.Glob(good, "lib*.so"); len(found) != 1 {
		t.Errorf("a root with brackets holds %q", found)
	}
	t.Chdir(good)
	if _, err := version("", "."); !errors.Is(err, dl.ErrNotFound) && runtime.GOOS == "linux" {
		t.Errorf("the working directory is searched: %v", err)
	}
}
