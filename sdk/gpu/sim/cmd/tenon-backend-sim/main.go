// Command tenon-backend-sim is the simulated GPU as a plugin.
// TENON_SIM_PROFILE chooses the chip: sim32x1024 (the default), sim64x2048, sim64x256 or sim128x1024.
package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/gpu/sim"
)

func main() { sdk.Serve(choose(cmp.Or(os.Getenv("TENON_SIM_PROFILE"), sim.Warp32.Name()))) }

// backend is a profile, or the reason why there is none.
type backend struct {
	sim.Profile
	err error
}

func choose(name string) backend {
	var names []string
	for _, profile := range sim.Profiles() {
		if profile.Name() == name {
			return backend{Profile: profile}
		}
		names = append(names, profile.Name())
	}
	return backend{err: fmt.Errorf("TENON_SIM_PROFILE is %q, and not one of %v", name, names)}
}

func (backend) Name() string { return "sim" }

func (b backend) Devices() ([]core.DeviceInfo, error) {
	if b.err != nil {
		return nil, b.err
	}
	return b.Profile.Devices()
}
