package doctest

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var root = os.DirFS("../..")

// readAll returns the text of each file in the repository that has the extension.
func readAll(t *testing.T, extension string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || path.Ext(name) != extension {
			return err
		}
		text, err := fs.ReadFile(root, name)
		files[name] = string(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }

// Each block of Go in the manual is copied from a Go file, so that the compiler checks it.
func TestGoBlocksAreCompiled(t *testing.T) {
	var sources []string
	for _, source := range readAll(t, ".go") {
		sources = append(sources, squeeze(source))
	}
	block := regexp.MustCompile("(?s)```go\n(.*?)```")
	for name, page := range readAll(t, ".md") {
		for _, match := range block.FindAllStringSubmatch(page, -1) {
			code := squeeze(match[1])
			if !slices.ContainsFunc(sources, func(source string) bool { return strings.Contains(source, code) }) {
				t.Errorf("%s has code that is in no Go file:\n%s", name, match[1])
			}
		}
	}
}

func TestLinksLeadToFiles(t *testing.T) {
	link := regexp.MustCompile(`\]\(([\w./-]+)(#[\w-]+)?\)`)
	for name, page := range readAll(t, ".md") {
		for _, match := range link.FindAllStringSubmatch(page, -1) {
			if _, err := fs.Stat(root, path.Join(path.Dir(name), match[1])); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestNamesFromOtherLibrariesLeadToOurs(t *testing.T) {
	var source strings.Builder
	for name, text := range readAll(t, ".go") {
		if path.Dir(name) == "core" {
			source.WriteString(text)
		}
	}
	page := readAll(t, ".md")["docs/from-numpy-and-pytorch.md"]
	for _, match := range regexp.MustCompile("[`( ]([A-Z]\\w*)[(\\[`]").FindAllStringSubmatch(page, -1) {
		if !regexp.MustCompile(`(func|type|\)) ` + match[1] + `\b`).MatchString(source.String()) {
			t.Errorf("package core has no %s", match[1])
		}
	}
}
