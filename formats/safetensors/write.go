package safetensors

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/formats/internal/fileio"
)

// Write saves tensors, with metadata if there is any. If it fails, what was at path stays as it was.
func Write(ctx context.Context, path string, tensors map[string]*core.Tensor, metadata map[string]string) error {
	return fileio.WriteAtomic(path, encoder(ctx, tensors, metadata))
}

// WriteShards saves tensors in files of about shardBytes, named as Hugging Face
// names them: model.safetensors gives model-00001-of-00002.safetensors and so on,
// and the index model.safetensors.index.json. No file is replaced until all are written.
func WriteShards(ctx context.Context, path string, tensors map[string]*core.Tensor, metadata map[string]string, shardBytes int64) error {
	if len(tensors) == 0 {
		return fmt.Errorf("writing %s: %w: there are no tensors", path, core.ErrArgument)
	}
	var (
		shards []map[string]*core.Tensor
		room   int64
		x      = index{WeightMap: map[string]string{}}
	)
	for _, name := range slices.Sorted(maps.Keys(tensors)) {
		size := sizeOf(tensors[name])
		if size > room || len(shards) == 0 {
			shards, room = append(shards, map[string]*core.Tensor{}), shardBytes
		}
		shards[len(shards)-1][name] = tensors[name]
		room -= size
		x.Metadata.TotalSize += float64(size)
	}

	var files []fileio.Output
	extension := filepath.Ext(path)
	for i, shard := range shards {
		shardPath := fmt.Sprintf("%s-%05d-of-%05d%s", strings.TrimSuffix(path, extension), i+1, len(shards), extension)
		files = append(files, fileio.Output{Path: shardPath, Write: encoder(ctx, shard, metadata)})
		for name := range shard {
			x.WeightMap[name] = filepath.Base(shardPath)
		}
	}
	writeIndex := func(w io.Writer) error { return json.NewEncoder(w).Encode(x) }
	return fileio.WriteAll(append(files, fileio.Output{Path: path + IndexSuffix, Write: writeIndex})...)
}

func sizeOf(x *core.Tensor) int64 { return int64(op.Elements(x.Shape()) * x.DType().Size()) }

// encoder returns the function that writes one file.
func encoder(ctx context.Context, tensors map[string]*core.Tensor, metadata map[string]string) func(io.Writer) error {
	// With the widest dtypes first, every tensor is aligned.
	names := slices.SortedFunc(maps.Keys(tensors), func(a, b string) int {
		return cmp.Or(tensors[b].DType().Size()-tensors[a].DType().Size(), strings.Compare(a, b))
	})
	return func(w io.Writer) error {
		members := map[string]any{}
		if len(metadata) > 0 {
			members[metadataKey] = metadata
		}
		var offset int64
		for _, name := range names {
			x := tensors[name]
			if err := checkWritable(ctx, name, x); err != nil {
				return fmt.Errorf("tensor %q: %w", name, err)
			}
			members[name] = tensorInfo{DType: dtypeNames[x.DType()], Shape: x.Shape(), Offsets: [2]int64{offset, offset + sizeOf(x)}}
			offset += sizeOf(x)
		}
		if err := writeHeader(w, members); err != nil {
			return err
		}
		for _, name := range names {
			if err := core.WriteTo(ctx, w, tensors[name]); err != nil {
				return fmt.Errorf("tensor %q: %w", name, err)
			}
		}
		return nil
	}
}

func checkWritable(ctx context.Context, name string, x *core.Tensor) error {
	switch err := x.Err(ctx); {
	case err != nil:
		return err
	case name == metadataKey || !utf8.ValidString(name):
		return fmt.Errorf("%w: safetensors cannot hold that name", core.ErrArgument)
	case dtypeNames[x.DType()] == "":
		return fmt.Errorf("%w: safetensors has no %v", core.ErrDType, x.DType())
	default:
		return nil
	}
}

func writeHeader(w io.Writer, members map[string]any) error {
	text, err := json.Marshal(members)
	if err != nil {
		return err
	}
	if text = append(text, strings.Repeat(" ", -len(text)&(lengthSize-1))...); len(text) > maxHeader {
		return fmt.Errorf("%w: the header takes %d bytes, and the limit is %d", core.ErrArgument, len(text), maxHeader)
	}
	_, err = w.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...))
	return err
}
