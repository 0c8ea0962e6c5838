package dl

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Search says where a library may be.
type Search struct {
	// Names are its file names, the most wanted first.
	Names []string
	// Folders are looked in before the system's own places. Only absolute ones count.
	Folders []string
}

// Load opens the library's copies in turn until use accepts one.
// If none will do, the error says what was wrong with each.
func Load[T any](s Search, use func(*Library) (T, error)) (result T, err error) {
	var problems []error
	for _, path := range append(s.files(), s.Names...) {
		library, err := Open(path)
		if err == nil {
			var accepted T
			if accepted, err = use(library); err == nil {
				return accepted, nil
			}
		}
		if library != nil || filepath.IsAbs(path) || !absent(path, err) {
			problems = append(problems, err)
		}
	}
	if len(problems) == 0 {
		return result, fmt.Errorf("%s: %w", strings.Join(s.Names, " or "), ErrNotFound)
	}
	return result, errors.Join(problems...)
}

// ErrNotFound says that a library is not installed.
var ErrNotFound = errors.New("not found")

func (s Search) files() []string {
	var files []string
	for _, folder := range s.Folders {
		for _, name := range s.Names {
			path := filepath.Join(folder, name)
			if _, err := os.Stat(path); err == nil && filepath.IsAbs(folder) && !slices.Contains(files, path) {
				files = append(files, path)
			}
		}
	}
	return files
}

// Glob returns what the patterns match under a root, with later names, which are
// mostly newer versions, first. The root is taken literally, and may be empty or missing.
func Glob(root string, patterns ...string) []string {
	if !filepath.IsAbs(root) {
		return nil
	}
	var paths []string
	for _, pattern := range patterns {
		matches, _ := fs.Glob(os.DirFS(root), pattern) // a bad pattern matches nothing
		for _, match := range slices.Backward(matches) {
			paths = append(paths, filepath.Join(root, match))
		}
	}
	return paths
}
