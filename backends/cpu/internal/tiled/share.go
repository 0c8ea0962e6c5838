package tiled

import (
	"encoding/binary"
	"strconv"

	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// A Library prepares kernels, and gives equal maps the same one. A model's layers
// are alike, so they compile once and find their programs in cache.
type Library struct {
	Engine
	shared map[string]*sharedKernel
}

type sharedKernel struct {
	sdk.Kernel
	users int
}

// Map returns a kernel that must be released.
func (l *Library) Map(m *op.Map) sdk.Kernel {
	key := identify(m)
	s := l.shared[key]
	if s == nil {
		s = &sharedKernel{Kernel: l.Engine.Map(m)}
		s.Release = func() {
			if s.users--; s.users == 0 {
				delete(l.shared, key)
			}
		}
		if l.shared == nil {
			l.shared = map[string]*sharedKernel{}
		}
		l.shared[key] = s
	}
	s.users++
	return s.Kernel
}

// identify returns all that a map's kernel depends on. Of where operands lie, that is only which outputs are neighbours.
func identify(m *op.Map) string {
	key := make([]byte, 0, 512)
	// Each list starts with its length.
	add := func(numbers ...int) {
		key = binary.AppendVarint(key, int64(len(numbers)))
		for _, n := range numbers {
			key = binary.AppendVarint(key, int64(n))
		}
	}
	add(m.Shape...)
	add(len(m.Counters), len(m.Params), len(m.Nodes), len(m.Stores), len(m.Inputs))
	for _, counter := range m.Counters {
		add(counter.Start)
		add(counter.Strides...)
	}
	for _, bits := range m.Params {
		key = binary.AppendUvarint(key, bits)
	}
	for _, n := range m.Nodes {
		add(int(n.Code), int(n.DType), int(n.Args[0]), int(n.Args[1]), int(n.Args[2]))
		key = binary.AppendUvarint(key, n.Imm)
	}
	for i, store := range m.Stores {
		add(int(store.Value), int(store.Index), neighbour(m, i))
		key = strconv.AppendBool(key, store.Indexed)
	}
	for _, v := range op.Views(m) {
		add(int(v.DType))
		add(v.Shape...)
		add(v.Strides...)
	}
	return string(key)
}
