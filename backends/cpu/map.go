package cpu

import (
	"github.com/tenon/tenon/backends/cpu/internal/tiled"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

func (d *device) tiled() tiled.Engine {
	return tiled.Engine{Level: d.level, Policy: d.policy, Pool: d.pool}
}

func (d *device) Map(m *op.Map) (sdk.Kernel, error) { return d.tiled().Map(m), nil }

func (d *device) Scan(s *op.Scan) (sdk.Kernel, error) { return d.tiled().Scan(s), nil }
