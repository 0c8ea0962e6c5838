// Package formats opens a file of tensors in any format that tenon reads.
// The packages beneath it read each format's own metadata, write files, fetch
// models from Hugging Face and tokenize text.
package formats

import (
	"io"
	"path/filepath"
	"strings"

	"github.com/tenon/tenon/formats/gguf"
	"github.com/tenon/tenon/formats/internal/fileio"
	"github.com/tenon/tenon/formats/npy"
	"github.com/tenon/tenon/formats/safetensors"
	"github.com/tenon/tenon/formats/tensorfile"
)

// Open opens a GGUF, npy or safetensors file, or the JSON index of safetensors
// shards. It tells the format by the file's first bytes, then by its extension.
func Open(path string) (*tensorfile.File, error) {
	extension, closer, err := fileio.Parse(path, func(file *io.SectionReader) (string, error) {
		switch {
		case fileio.HasPrefix(file, gguf.Magic):
			return ".gguf", nil
		case fileio.HasPrefix(file, npy.Magic):
			return ".npy", nil
		}
		return strings.ToLower(filepath.Ext(path)), nil
	})
	if err != nil {
		return nil, err
	}
	if err := closer.Close(); err != nil {
		return nil, err
	}

	open := safetensors.Open // the one format without magic bytes
	switch extension {
	case ".npy":
		return npy.Open(path)
	case ".gguf":
		file, err := gguf.Open(path)
		if err != nil {
			return nil, err
		}
		return file.File, nil
	case ".json":
		open = safetensors.OpenIndex
	}
	file, err := open(path)
	if err != nil {
		return nil, err
	}
	return file.File, nil
}
