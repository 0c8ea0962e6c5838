package main

import (
	"strings"
	"testing"
)

func TestRun(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), &out); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"[0.1956 0.3107 0.4937 0.2701 0.3290 0.4008]", "[[14. 32.]\n [32. 77.]]", "the inner lengths 3 and 2 differ"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("the output lacks %q:\n%s", want, &out)
		}
	}
}
