// Package must holds the checks that the formats' tests share.
package must

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon/tenon/formats/tensorfile"
)

// Sample returns the path of a public sample, or skips the test if there are none.
func Sample(t testing.TB, name string) string {
	t.Helper()
	folder := os.Getenv("TENON_TESTDATA")
	if folder == "" {
		t.Skip("set TENON_TESTDATA to the folder of public samples")
	}
	return filepath.Join(folder, name)
}

// Write puts a file in a new folder, and returns its path.
func Write(t testing.TB, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	OK(t, os.WriteFile(path, data, 0o600))
	return path
}

// Read returns a file's bytes.
func Read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	OK(t, err)
	return data
}

// OK ends the test if there is an error.
func OK(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Close closes c when the test ends.
func Close(t testing.TB, c io.Closer) {
	t.Cleanup(func() { OK(t, c.Close()) })
}

// Fail fails the test unless there is an error that mentions each of the parts.
func Fail(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one that mentions %q", err, part)
		}
	}
}

// BeReadable fails the test unless each entry gives all the bytes that it claims.
func BeReadable(t testing.TB, entries ...*tensorfile.Entry) {
	t.Helper()
	for _, entry := range entries {
		if n, err := io.Copy(io.Discard, entry.Reader()); err != nil || n != entry.Size() {
			t.Fatalf("%q: read %d of %d bytes: %v", entry.Name, n, entry.Size(), err)
		}
		if entry.Encoding.DType != 0 {
			_, err := entry.Head(8)
			OK(t, err)
		}
	}
}
