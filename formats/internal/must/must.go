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
func Sample(tb testing.TB, name string) string {
	tb.Helper()
	folder := os.Getenv("TENON_TESTDATA")
	if folder == "" {
		tb.Skip("set TENON_TESTDATA to the folder of public samples")
	}
	return filepath.Join(folder, name)
}

// Write puts a file in a new folder, and returns its path.
func Write(tb testing.TB, name string, data []byte) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), name)
	OK(tb, os.WriteFile(path, data, 0o600))
	return path
}

// Read returns a file's bytes.
func Read(tb testing.TB, path string) []byte {
	tb.Helper()
	data, err := os.ReadFile(path)
	OK(tb, err)
	return data
}

// OK ends the test if there is an error.
func OK(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Close closes c when the test ends.
func Close(tb testing.TB, c io.Closer) {
	tb.Helper()
	tb.Cleanup(func() { OK(tb, c.Close()) })
}

// Fail fails the test unless there is an error that mentions each of the parts.
func Fail(tb testing.TB, err error, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			tb.Errorf("got error %v, want one that mentions %q", err, part)
		}
	}
}

// BeReadable fails the test unless each entry gives all the bytes that it claims.
func BeReadable(tb testing.TB, entries ...*tensorfile.Entry) {
	tb.Helper()
	for _, entry := range entries {
		if n, err := io.Copy(io.Discard, entry.Reader()); err != nil || n != entry.Size() {
			tb.Fatalf("%q: read %d of %d bytes: %v", entry.Name, n, entry.Size(), err)
		}
		if entry.Encoding.DType != 0 {
			_, err := entry.Head(8)
			OK(tb, err)
		}
	}
}
