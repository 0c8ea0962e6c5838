package cpu

import (
	"github.com/tenon/tenon/backends/cpu/internal/isa"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
)

// TypeMap is the reference's, with the level's vectors.
func (d *device) TypeMap() core.TypeMap {
	scalars, table := d.Device.TypeMap(), core.TypeTable{}
	for t := range dtype.All.Each() {
		info, _ := scalars.Lookup(t)
		info.VectorWidth = max(d.level.VectorBytes()/t.Size(), 1)
		table[t] = info
	}
	return table
}

func (d *device) Caster() core.Caster { return caster{d.Device.Caster(), d.level} }

// A caster is the reference's, except that x86 has instructions for f16.
type caster struct {
	portable core.Caster
	level    isa.Level
}

func (c caster) Conversion(from, to dtype.DType) (core.Conversion, bool) {
	conversion, ok := c.portable.Conversion(from, to)
	if c.level >= isa.AVX2 && (from == dtype.F16 || to == dtype.F16) {
		conversion.Route = core.CastNative
	}
	return conversion, ok
}
