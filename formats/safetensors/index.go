package safetensors

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"github.com/tenon/tenon/formats/internal/fileio"
	"github.com/tenon/tenon/formats/tensorfile"
)

// IndexSuffix turns the name that one file would have into the name of its shards' index.
const IndexSuffix = ".index.json"

type index struct {
	Metadata struct {
		TotalSize float64 `json:"total_size"`
	} `json:"metadata"`
	WeightMap map[string]string `json:"weight_map"`
}

// readIndex returns each tensor's shard.
func readIndex(path string) (map[string]string, error) {
	var x index
	if err := fileio.ReadJSON(path, &x); err != nil {
		return nil, err
	}
	if len(x.WeightMap) == 0 {
		return nil, fmt.Errorf("%s: not a safetensors index: it has no weight_map", path)
	}
	for _, shard := range x.WeightMap {
		if !filepath.IsLocal(shard) {
			return nil, fmt.Errorf("%s: the shard %q lies outside the index's folder", path, shard)
		}
	}
	return x.WeightMap, nil
}

// Shards returns the files that an index refers to, relative to its folder.
func Shards(indexPath string) ([]string, error) {
	shardOf, err := readIndex(indexPath)
	return distinct(shardOf), err
}

func distinct(shardOf map[string]string) []string {
	return slices.Compact(slices.Sorted(maps.Values(shardOf)))
}

// OpenIndex opens as one file all the shards that an index, such as
// model.safetensors.index.json, refers to. It holds the tensors that the index lists.
func OpenIndex(path string) (*File, error) {
	shardOf, err := readIndex(path)
	if err != nil {
		return nil, err
	}
	var (
		entries  []*tensorfile.Entry
		closers  []io.Closer
		metadata = map[string]string{}
	)
	for _, name := range distinct(shardOf) {
		shard, err := Open(filepath.Join(filepath.Dir(path), name))
		if err != nil {
			for _, closer := range closers {
				err = errors.Join(err, closer.Close())
			}
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		closers = append(closers, shard)
		maps.Copy(metadata, shard.Metadata)
		for _, entry := range shard.Entries {
			if shardOf[entry.Name] == name {
				entries = append(entries, entry)
			}
		}
	}
	file, err := tensorfile.New(path, entries, closers...)
	if err != nil {
		return nil, err
	}
	for name, shard := range shardOf {
		if !file.Has(name) {
			return nil, errors.Join(fmt.Errorf("%s: the shard %s lacks tensor %q", path, shard, name), file.Close())
		}
	}
	return &File{File: file, Metadata: metadata}, nil
}
