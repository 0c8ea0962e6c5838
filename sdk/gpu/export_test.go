package gpu

import "github.com/tenon/tenon/core"

// SetPolicy replaces the policy of a device that a vendor has opened. The limits must stay as they are.
func (d *Device) SetPolicy(policy core.BlockPolicy) { d.target.Policy = policy }
