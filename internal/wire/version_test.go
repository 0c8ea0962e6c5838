package wire

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/tenon/tenon/core/op"
)

// fields lists all that gob sends of a type.
func fields(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return t.Kind().String() + " " + fields(t.Elem())
	case reflect.Struct:
		var list []string
		for field := range t.Fields() {
			if field.IsExported() {
				list = append(list, field.Name+" "+fields(field.Type))
			}
		}
		return "{" + strings.Join(list, "; ") + "}"
	default:
		return t.Kind().String()
	}
}

// An older backend passes over a field that it does not know, and would so give a wrong result in silence.
func TestPlansChangeOnlyWithTheVersion(t *testing.T) {
	digests := map[int]string{1: "8ac2c66c76d91c04"}
	schema := fields(reflect.TypeFor[struct {
		op.Plan
		op.Map
		op.Scan
		op.MatMul
		op.Sort
		op.ScatterAdd
		op.Call
	}]())
	if got := fmt.Sprintf("%.8x", sha256.Sum256([]byte(schema))); got != digests[Version] {
		t.Errorf("a plan's fields have changed: raise Version if the last one was released, and note the digest %s for it", got)
	}
}
