package doctest

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	_ "github.com/tenon/tenon/sdk/backendtest" // links the reference
)

var update = flag.Bool("update", false, "rewrite the table of operators")

func TestOperatorTable(t *testing.T) {
	const page, heading = "../../docs/operators.md", "| Operator | Inputs | Attributes and defaults | First input | Runs as |\n"
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	before, _, _ := strings.Cut(string(text), heading)
	want := before + heading + "| --- | --- | --- | --- | --- |\n" + operatorRows(t)
	if *update {
		err = os.WriteFile(page, []byte(want), 0o644)
	} else if string(text) != want {
		t.Error("the table is out of date: run go generate ./internal/doctest")
	}
	if err != nil {
		t.Fatal(err)
	}
}

func operatorRows(t *testing.T) string {
	t.Helper()
	dev, err := core.Open(t.Context(), "reference")
	if err != nil {
		t.Fatal(err)
	}
	defer dev.Close()
	runs := map[string]core.Implementation{}
	for _, s := range dev.Specializations() {
		if runs[s.Operator] == "" || s.DType == core.F32 {
			runs[s.Operator] = s.Implementation
		}
	}
	var rows strings.Builder
	bare := strings.NewReplacer(`"`, "", "{", "", "}", "", ":null", "", `:""`, "", `:"DType(0)"`, "", ":", "=", ",", ", ")
	for _, o := range core.Operators() {
		fmt.Fprintf(&rows, "| `%s` | %s | %s | %s | %s |\n",
			o.Name(), strings.Join(o.Inputs(), ", "), bare.Replace(string(o.Defaults())), families(o.DTypes()), runs[o.Name()])
	}
	return rows.String()
}

func families(types dtype.Set) string {
	var words []string
	for _, family := range []struct {
		name  string
		types dtype.Set
	}{{"all", dtype.All}, {"real", dtype.Reals}, {"integer", dtype.Integers}, {"float", dtype.Floats}, {"complex", dtype.Complexes}} {
		if types&family.types == family.types {
			words, types = append(words, family.name), types&^family.types
		}
	}
	return strings.Join(append(words, strings.Fields(types.String())...), ", ")
}
