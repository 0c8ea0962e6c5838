package gpu

import (
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// Scan implements [sdk.Primitives].
func (d *Device) Scan(*op.Scan) (sdk.Kernel, error) { return sdk.Kernel{}, op.ErrUnsupported }
