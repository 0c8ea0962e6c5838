package gpu

import (
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// MatMul implements [sdk.Primitives].
func (d *Device) MatMul(*op.MatMul) (sdk.Kernel, error) { return sdk.Kernel{}, op.ErrUnsupported }
