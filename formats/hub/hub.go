// Package hub finds a Hugging Face model's files: in a folder, or by name in
// the cache that Hugging Face's own tools use, downloading those it lacks.
//
// It honours HF_HUB_CACHE, HF_HOME, XDG_CACHE_HOME, HF_ENDPOINT, HF_TOKEN and
// HF_HUB_OFFLINE. A cached model is used as it is, without asking for a newer one.
package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/tenon/tenon/formats/internal/fileio"
	"github.com/tenon/tenon/formats/safetensors"
)

// A Model is the files of one model. It is not safe for concurrent use.
type Model struct {
	// Progress, if set, is called as a download begins, with a size of -1 if
	// that is unknown. The writer that it returns is given the bytes as they arrive.
	Progress func(file string, size int64) io.Writer

	folder string // where the files are, unless
	cache  *cache // the model goes by a name
}

var namePattern = regexp.MustCompile(`^\w[\w.-]*/\w[\w.-]*$`)

// Open returns the model in a folder or, if there is no such folder, the one
// with a name such as "HuggingFaceTB/SmolLM2-135M-Instruct". It downloads nothing.
func Open(folderOrName string) (*Model, error) {
	if info, err := os.Stat(folderOrName); err == nil && info.IsDir() {
		return &Model{folder: folderOrName}, nil
	}
	if !namePattern.MatchString(folderOrName) {
		return nil, fmt.Errorf("%q is neither a folder nor a model's name, which has the form owner/model", folderOrName)
	}
	cache, err := openCache(folderOrName)
	if err != nil {
		return nil, err
	}
	return &Model{cache: cache}, nil
}

// Path returns where one of the model's files is on disk, after downloading it
// if need be. If the model has no such file, the error is [fs.ErrNotExist].
func (m *Model) Path(ctx context.Context, file string) (string, error) {
	if !filepath.IsLocal(file) {
		return "", fmt.Errorf("%q lies outside the model's folder", file)
	}
	if m.cache != nil {
		return m.cache.fetch(ctx, file, m.Progress)
	}
	path := filepath.Join(m.folder, file)
	_, err := os.Stat(path)
	return path, err
}

// ReadJSON decodes one of the model's files, such as config.json, into v.
func (m *Model) ReadJSON(ctx context.Context, file string, v any) error {
	path, err := m.Path(ctx, file)
	if err != nil {
		return err
	}
	return fileio.ReadJSON(path, v)
}

// Weights opens model.safetensors, or the shards that stand for it.
func (m *Model) Weights(ctx context.Context) (*safetensors.File, error) {
	const file = "model.safetensors"
	path, err := m.Path(ctx, file)
	if err == nil {
		return safetensors.Open(path)
	}
	index, indexErr := m.Path(ctx, file+safetensors.IndexSuffix)
	if errors.Is(indexErr, fs.ErrNotExist) {
		return nil, err
	} else if indexErr != nil {
		return nil, indexErr
	}
	shards, err := safetensors.Shards(index)
	if err != nil {
		return nil, err
	}
	for _, shard := range shards {
		if _, err := m.Path(ctx, shard); err != nil {
			return nil, err
		}
	}
	return safetensors.OpenIndex(index)
}
