package gputest

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// Bindings are what Go code assumes of a vendor's C headers.
type Bindings struct {
	// Key selects the tags of APIs, which are structs for package dl.
	Key  string
	APIs []reflect.Type
	// Values has the number that stands for each constant expression of C, such as an enumerator or an offsetof.
	Values map[string]int
}

// signatureSource compares a C function with sizes: each value's own, and for a pointer that of its target, or 0 for any.
const signatureSource = `
#include <stddef.h>
#include <initializer_list>
struct Sizes { size_t own, target; };
template <class T, class = void> constexpr size_t SIZE = 0;
template <class T> constexpr size_t SIZE<T, decltype(void(sizeof(T)))> = sizeof(T);
template <class T> constexpr Sizes SIZES = {sizeof(T), 0};
template <class T> constexpr Sizes SIZES<T*> = {sizeof(T*), SIZE<T>};
template <class... T> constexpr bool all_are(std::initializer_list<Sizes> wanted) {
  const Sizes* want = wanted.begin();
  if (wanted.size() != sizeof...(T)) return false;
  for (Sizes got : {SIZES<T>...}) {
    if (got.own != want->own || (want->target && got.target != want->target)) return false;
    want++;
  }
  return true;
}
template <class R, class... A> constexpr bool has(R (*)(A...), std::initializer_list<Sizes> wanted) { return all_are<R, A...>(wanted); }
`

// Includes returns the compiler's flag for the folder that holds a header, under the root that a variable names.
func Includes(tb testing.TB, variable, header string) string {
	tb.Helper()
	for _, pattern := range []string{"include", "targets/*/include"} {
		if found, _ := filepath.Glob(filepath.Join(os.Getenv(variable), pattern, header)); len(found) > 0 {
			return "-I" + strings.TrimSuffix(found[0], filepath.FromSlash(header))
		}
	}
	Need(tb, fmt.Errorf("%s is not under %s", header, variable))
	return ""
}

// CompileC runs the host's C++ compiler on source, and fails the test with what it says.
func CompileC(tb testing.TB, source string, flags ...string) {
	tb.Helper()
	compiler, err := exec.LookPath(cmp.Or(os.Getenv("CXX"), "c++"))
	Need(tb, err)
	command := exec.Command(compiler, slices.Concat([]string{"-std=c++17", "-w", "-x", "c++", "-"}, flags)...)
	command.Stdin = strings.NewReader(source)
	if output, err := command.CombinedOutput(); err != nil {
		tb.Fatalf("%v\n%s", err, output)
	}
}

// Check holds the bindings to the headers that source includes.
func (b Bindings) Check(t *testing.T, source string, flags ...string) {
	t.Helper()
	checks := []string{source, signatureSource}
	for _, api := range b.APIs {
		for field := range api.Fields() {
			if symbol, ok := field.Tag.Lookup(b.Key); ok && field.Type.Kind() == reflect.Func {
				checks = append(checks, fmt.Sprintf("static_assert(has(%s, {%s}), %[1]q);", symbol, sizesOf(field.Type)))
			}
		}
	}
	for expression, value := range b.Values {
		checks = append(checks, fmt.Sprintf("static_assert(%s == %d, %[1]q);", expression, value))
	}
	CompileC(t, strings.Join(checks, "\n"), append(flags, "-fsyntax-only")...)
}

func sizesOf(function reflect.Type) string {
	var sizes strings.Builder
	for _, t := range slices.Concat(slices.Collect(function.Outs()), slices.Collect(function.Ins())) {
		own, target := t.Size(), uintptr(0)
		switch t.Kind() {
		case reflect.Slice, reflect.String:
			own = reflect.TypeFor[uintptr]().Size()
		case reflect.Pointer:
			if t.Elem().Kind() != reflect.Array { // which is only room for something opaque
				target = t.Elem().Size()
			}
		}
		fmt.Fprintf(&sizes, "{%d, %d}, ", own, target)
	}
	return sizes.String()
}
