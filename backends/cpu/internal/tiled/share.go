package tiled

import (
	"fmt"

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
	neighbours := make([]int, len(m.Outputs))
	for i := range neighbours {
		neighbours[i] = neighbour(m, i)
	}
	key := fmt.Append(nil, m.Shape, m.Counters, m.Params, m.Nodes, m.Stores, neighbours)
	for _, v := range op.Views(m) {
		key = fmt.Append(key, v.DType, v.Shape, v.Strides)
	}
	return string(key)
}
