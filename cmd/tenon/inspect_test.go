package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestInspect(t *testing.T) {
	const sample = "../../formats/gguf/testdata/sample.gguf"
	succeeds(t, []string{"inspect", sample}, `^q4_k +q4_k +\[2 512\]$`, `^\d+ tensors, \d+ bytes$`)
	succeeds(t, []string{"inspect", "--json", sample},
		regexp.QuoteMeta(`{"name":"f16","dtype":"f16","shape":[2,3],"first":[0,1,2,3,4,5]}`),
		regexp.QuoteMeta(`{"name":"q8_0","dtype":"q8_0","shape":[2,64]}`))
	succeeds(t, []string{"inspect", "../../examples/llama/testdata/tiny/model.safetensors.index.json"}, `^model.norm.weight +bf16 +\[32\]$`)

	pointer := caseFile(t, "version https://git-lfs.github.com/spec/v1")
	if _, err := tenon(t, "inspect", pointer); err == nil || !strings.Contains(err.Error(), pointer+": this is a Git LFS pointer") {
		t.Errorf("got %v, want an error that names the file and Git LFS", err)
	}
}
