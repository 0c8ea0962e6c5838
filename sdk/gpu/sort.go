package gpu

import (
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// Sort implements [sdk.Primitives].
func (d *Device) Sort(*op.Sort) (sdk.Kernel, error) { return sdk.Kernel{}, op.ErrUnsupported }
