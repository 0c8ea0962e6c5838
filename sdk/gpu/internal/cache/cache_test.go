package cache

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T) *Cache {
	t.Helper()
	c := Open(hclog.NewNullLogger())
	t.Cleanup(func() { must(t, c.Close()) })
	return c
}

func newFolder(t *testing.T) string {
	t.Helper()
	t.Setenv("TENON_CACHE", filepath.Join(t.TempDir(), "a cache"))
	folder, err := Folder()
	must(t, err)
	return folder
}

func keyOf(source string) Key { return NewKey("compiler", source) }

// get checks an entry's data, and reports whether it had to be built.
func get(t *testing.T, c *Cache, source string) (built bool) {
	t.Helper()
	want := bytes.Repeat([]byte(source), 10000)
	got, err := c.Get(keyOf(source), func() ([]byte, error) {
		built = true
		return want, nil
	})
	if err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s: got %d other bytes, %v", source, len(got), err)
	}
	return built
}

func TestADamagedEntryIsRebuilt(t *testing.T) {
	folder := newFolder(t)
	c, path := open(t), filepath.Join(folder, keyOf("a").String())
	if !get(t, c, "a") || !get(t, c, "b") || get(t, open(t), "a") {
		t.Fatal("an entry is not built exactly once")
	}
	whole, err := os.ReadFile(path)
	must(t, err)
	other, err := os.ReadFile(filepath.Join(folder, keyOf("b").String()))
	must(t, err)
	for name, damaged := range map[string][]byte{
		"empty": nil, "short": whole[:10], "cut": whole[:len(whole)-1], "changed": append(bytes.Clone(whole[:len(whole)-1]), 0), "another's": other,
	} {
		must(t, os.WriteFile(path, damaged, 0o600))
		if !get(t, c, "a") || get(t, c, "a") {
			t.Errorf("an entry that is %s is not rebuilt exactly once", name)
		}
	}
}

func TestAFailedBuildIsNotKept(t *testing.T) {
	newFolder(t)
	c, failure := open(t), errors.New("no")
	if _, err := c.Get(keyOf("a"), func() ([]byte, error) { return nil, failure }); !errors.Is(err, failure) || !get(t, c, "a") {
		t.Errorf("got %v", err)
	}
}

func TestAFolderThatOthersCanWriteIsNotUsed(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no such modes")
	}
	for name, expose := range map[string]func(string) error{
		"group":  func(folder string) error { return os.Chmod(folder, 0o770) },
		"others": func(folder string) error { return os.Chmod(folder, 0o707) },
		"owner":  func(folder string) error { return os.Chown(folder, os.Geteuid()+1, -1) },
	} {
		t.Run(name, func(t *testing.T) {
			folder := newFolder(t)
			get(t, open(t), "a")
			if err := expose(folder); err != nil {
				t.Skip(err)
			}
			if _, err := Folder(); err == nil || !get(t, open(t), "a") {
				t.Error("the folder is trusted")
			}
		})
	}
}

func TestKernelsAreBuiltWhereNothingCanBeKept(t *testing.T) {
	t.Setenv("TENON_CACHE", os.DevNull)
	c := open(t)
	if get(t, c, "a"); !get(t, c, "a") {
		t.Error("an entry was kept")
	}
}

func TestProcessesFillTheCacheTogether(t *testing.T) {
	const entries = 100
	fill := func() (built bool) {
		c := open(t)
		for i := range entries {
			built = get(t, c, fmt.Sprint(i)) || built
		}
		return built
	}
	if os.Getenv("TENON_TEST_CHILD") != "" {
		fill()
		return
	}
	folder := newFolder(t)
	var children sync.WaitGroup
	for range 4 {
		children.Go(func() {
			child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
			child.Env = append(os.Environ(), "TENON_TEST_CHILD=1")
			if output, err := child.CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, output)
			}
		})
	}
	children.Wait()
	if files, _ := os.ReadDir(folder); len(files) != entries || fill() {
		t.Errorf("the folder has %d files, which are not the %d entries", len(files), entries)
	}
}

func TestTheOldestEntriesAreRemoved(t *testing.T) {
	folder := newFolder(t)
	c := open(t)
	for age, source := range []string{"a", "b", "c"} {
		get(t, c, source)
		must(t, os.Chtimes(filepath.Join(folder, keyOf(source).String()), time.Time{}, time.Now().Add(-time.Duration(age)*time.Hour)))
	}
	if c.trim(25000); get(t, c, "a") || get(t, c, "b") || !get(t, c, "c") {
		t.Error("the two newest are not what is left")
	}
}
