package gpu

import (
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// Map implements [sdk.Primitives].
func (d *Device) Map(*op.Map) (sdk.Kernel, error) { return sdk.Kernel{}, op.ErrUnsupported }
