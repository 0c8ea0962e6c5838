package moduletest

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const (
	module = "github.com/tenon/tenon"
	purego = "github.com/ebitengine/purego"
	root   = "../.."
)

// goCommand runs the go command in dir, and returns its output.
func goCommand(t *testing.T, dir string, env []string, args ...string) string {
	t.Helper()
	var complaints strings.Builder
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &complaints
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, &complaints)
	}
	return string(output)
}

func within(path string, trees ...string) bool {
	return slices.ContainsFunc(trees, func(tree string) bool { return strings.HasPrefix(path+"/", tree+"/") })
}

func TestImportRules(t *testing.T) {
	rules := []struct {
		rule string
		// field is Imports for direct imports, and Deps for indirect ones too.
		field            string
		packages, barred []string
	}{
		{"core knows no backend", "Deps", []string{"core"}, []string{"sdk", "backends"}},
		{"the SDK knows no vendor", "Deps", []string{"sdk"}, []string{"backends"}},
		{"a backend uses only what a vendor can", "Imports", []string{"backends", "examples/newbackend"}, []string{"internal", "formats", "cmd"}},
		{"a CPU-only program stays static", "Deps", []string{"core", "backends/cpu"}, []string{purego}},
	}
	for _, system := range []string{"linux", "darwin", "windows"} {
		const format = `{{$p := .ImportPath}}{{range .Imports}}{{println $p "Imports" .}}{{end}}{{range .Deps}}{{println $p "Deps" .}}{{end}}`
		// With cgo off, a file that imports "C" would be passed over.
		listing := goCommand(t, root, []string{"GOOS=" + system, "CGO_ENABLED=1"}, "list", "-e", "-f", format, "./...")
		if !strings.Contains(listing, module+"/backends/cpu Deps "+module+"/core\n") {
			t.Fatalf("the listing for %s lacks a known import", system)
		}
		for line := range strings.Lines(strings.ReplaceAll(listing, module+"/", "")) {
			words := strings.Fields(line)
			importer, field, imported := words[0], words[1], words[2]
			if imported == "C" && field == "Imports" {
				t.Errorf("on %s, %s uses cgo", system, importer)
			}
			for _, r := range rules {
				if field == r.field && within(importer, r.packages...) && within(imported, r.barred...) {
					t.Errorf("%s, but on %s %s needs %s", r.rule, system, importer, imported)
				}
			}
		}
	}
}
