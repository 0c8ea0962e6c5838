package benchmark

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/casefile"
)

// Catalogue returns a workload for each sample of each operator, at one size.
// An operator that does not take the dtype t runs in one that it does.
func Catalogue(t dtype.DType, rows, length int) []*casefile.Case {
	var workloads []*casefile.Case
	choices := slices.AppendSeq([]dtype.DType{t, dtype.F32, dtype.I32, dtype.C64}, dtype.All.Each())
	for _, operator := range core.Operators() {
		taken := choices[slices.IndexFunc(choices, func(t dtype.DType) bool { return t.In(operator.DTypes()) })]
		for _, sample := range operator.Samples(taken, rows, length) {
			workloads = append(workloads, workload(operator.Name(), sample))
		}
	}
	return workloads
}

func workload(operator string, sample op.Sample) *casefile.Case {
	c := &casefile.Case{Op: operator, Attrs: json.RawMessage(sample.Attrs)}
	words := []string{operator}
	for _, input := range sample.Inputs {
		var a *casefile.Array
		if input.DType != 0 {
			a = &casefile.Array{DType: input.DType, Shape: input.Shape}
			if input.Low != 0 || input.High != 0 {
				a.Range = &[2]float64{input.Low, input.High}
			}
			words = append(words, strings.ReplaceAll(fmt.Sprint(a), " ", "x"))
		}
		c.Inputs = append(c.Inputs, a)
	}
	attrs := strings.NewReplacer(`"`, "", " ", "", "{", "", "}", "", ":", "=").Replace(sample.Attrs)
	c.Name = strings.TrimSpace(strings.Join(append(words, attrs), " "))
	return c
}
