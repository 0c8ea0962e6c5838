package cpu

import (
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

func (d *device) Map(m *op.Map) (sdk.Kernel, error) { return d.maps.Map(m), nil }

func (d *device) Scan(s *op.Scan) (sdk.Kernel, error) { return d.maps.Scan(s), nil }
