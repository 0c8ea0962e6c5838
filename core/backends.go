package core

import (
	"context"

	"github.com/tenon/tenon/internal/process"
)

// BackendInfo describes a backend that was found. Its tables are those of its first device that opens.
type BackendInfo struct {
	Name string `json:"name"`
	// Path is its executable. It is empty for a backend that the program imports.
	Path string `json:"path,omitempty"`
	// Available says that a device opened. If none did, Reason says what is missing.
	Available bool         `json:"available"`
	Reason    string       `json:"reason"`
	Devices   []DeviceInfo `json:"devices"`

	TypeMap TypeTable `json:"type_map"`
	// Casts has the conversion from each dtype to each that the device can make.
	Casts           map[DType]map[DType]Conversion `json:"casts"`
	BlockPolicy     BlockLimits                    `json:"block_policy"`
	Specializations []Specialization               `json:"specializations"`
}

// Backends lists, by name, the backends that [Open] can find. It starts each, opens a device, and stops it again.
// A backend that fails is listed with its reason, so the error is only for ctx and the options.
func Backends(ctx context.Context, opts ...OpenOption) ([]BackendInfo, error) {
	options, err := newOpenOptions(ctx, opts)
	if err != nil {
		return nil, err
	}
	options.Env = append(options.Env, process.EnvTrace+"=")
	executables := process.Find()
	list := make([]BackendInfo, len(executables))
	inParallel(len(list), func(i int) { list[i] = probe(ctx, executables[i], options) })
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return list, nil
}

func probe(ctx context.Context, executable process.Executable, options openOptions) BackendInfo {
	// In JSON, the tables of an unavailable backend are empty and not null.
	info := BackendInfo{
		Name: executable.Name, Path: executable.Path, Devices: []DeviceInfo{},
		TypeMap: TypeTable{}, Casts: map[DType]map[DType]Conversion{}, Specializations: []Specialization{},
	}
	var device *Device
	b, err := startBackend(ctx, executable, options)
	if err == nil {
		info.Devices = append(info.Devices, b.devices...)
		device, err = b.open(ctx, 0, options)
	}
	for index := 1; err != nil && index < len(info.Devices); index++ {
		device, err = startAndOpen(ctx, executable, index, options)
	}
	if err != nil {
		info.Reason = process.Cause(err)
		return info
	}
	defer device.Close()
	info.describe(device)
	return info
}

func (info *BackendInfo) describe(d *Device) {
	info.Available, info.TypeMap, info.BlockPolicy = true, d.conn.types, d.BlockPolicy().Limits()
	info.Specializations = append(info.Specializations, d.Specializations()...)
	for from := range d.held.Each() {
		info.Casts[from] = map[DType]Conversion{}
		for to := range d.held.Each() {
			if conversion, ok := d.Caster().Conversion(from, to); ok {
				info.Casts[from][to] = conversion
			}
		}
	}
}
