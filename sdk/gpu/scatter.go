package gpu

import (
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// ScatterAdd implements [sdk.Primitives].
func (d *Device) ScatterAdd(*op.ScatterAdd) (sdk.Kernel, error) {
	return sdk.Kernel{}, op.ErrUnsupported
}
