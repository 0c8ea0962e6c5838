package gpu

import (
	_ "embed" // for the prelude's files
	"fmt"
	"strings"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

var (
	//go:embed kernels/prelude/base.cuh
	baseSource string
	//go:embed kernels/prelude/convert.cuh
	convertSource string
	//go:embed kernels/prelude/library.cuh
	librarySource string
)

// prelude returns the source that precedes every program for a target.
func prelude(target Target) string {
	limits := target.Policy.Limits()
	var text strings.Builder
	fmt.Fprintf(&text, "constexpr int WARP = %d;\n", limits.WarpWidth)
	for _, part := range []struct{ name, source string }{
		{"base.cuh", baseSource},
		{"convert.cuh", convertSource},
		{"dialect", target.Dialect},
		{"types", declareTypes(target.Types)},
		{"casts", declareCasts(target.Types, target.Casts)},
		{"library.cuh", librarySource},
	} {
		fmt.Fprintf(&text, "#line 1 %q\n%s\n", part.name, part.source)
	}
	return text.String()
}

// TypeName returns the alias by which kernels name a dtype. The prelude binds it to the TypeMap's type.
func TypeName(t dtype.DType) string {
	if t == dtype.Bool {
		return "boolean"
	}
	return t.String()
}

func supported(types core.TypeMap) dtype.Set {
	var set dtype.Set
	for t := range dtype.All.Each() {
		if _, ok := types.Lookup(t); ok {
			set |= dtype.SetOf(t)
		}
	}
	return set
}

func declareTypes(types core.TypeMap) string {
	var aliases, traits strings.Builder
	for t := range supported(types).Each() {
		info, _ := types.Lookup(t)
		fmt.Fprintf(&aliases, "using %s = %s;\n", TypeName(t), info.Name)
		fmt.Fprintf(&traits, "DEFINE_TYPE(%s, %d, %d, %d, %s)\n",
			TypeName(t), info.Size, info.Align, info.VectorWidth, TypeName(info.Accumulator))
	}
	return aliases.String() + traits.String()
}

func declareCasts(types core.TypeMap, casts core.Caster) string {
	var text strings.Builder
	present := supported(types)
	for from := range present.Each() {
		for to := range present.Each() {
			if !op.DirectCast(from, to) {
				continue
			}
			if conversion, ok := casts.Conversion(from, to); ok {
				fmt.Fprintf(&text, "DEFINE_CAST(%s, %s, %s)\n", TypeName(from), TypeName(to), conversion.Function)
			}
		}
	}
	return text.String()
}
