package sdk

import (
	"cmp"
	"encoding/json"

	"github.com/hashicorp/go-hclog"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/process"
	"github.com/tenon/tenon/internal/wire/controlpb"
)

// Serve is the whole main function of an executable named tenon-backend-NAME.
// It serves the program that started it, and exits when that is done or dies.
func Serve(backend Backend) { process.Serve(&served{backend: backend}) }

// Register links a backend into a program, so that [core.Open] finds it with nothing
// installed. Call it from the init function of the backend's package.
//
// Open then starts the program's own executable again, and in that process Register
// serves and never returns. So the packages that are initialized earlier run their
// init functions there too, with no arguments and no input, and main does not run.
func Register(backend Backend) {
	if process.Link(backend.Name()) {
		Serve(backend)
	}
}

// served puts a [Backend] into the protocol's terms.
type served struct {
	backend Backend
	devices []core.DeviceInfo
}

func (s *served) Describe() *controlpb.DescribeResponse {
	description := &controlpb.DescribeResponse{Name: s.backend.Name()}
	devices, err := s.backend.Devices()
	if err != nil {
		description.Reason = process.Cause(err)
	}
	s.devices = devices
	for _, info := range devices {
		description.Devices = append(description.Devices, &controlpb.Device{
			Name: info.Name, Arch: info.Arch, MemoryBytes: int64(info.MemoryBytes), Rank: int64(info.Rank),
		})
	}
	return description
}

func (s *served) Open(request *controlpb.OpenRequest, staging []byte, log hclog.Logger) (process.Device, *controlpb.OpenResponse, error) {
	index := int(request.GetIndex())
	if index < 0 || index >= len(s.devices) {
		return nil, nil, op.Errorf(op.ErrUnsupported, "there is no device %d", index)
	}
	device, err := s.backend.Open(index, log)
	if err != nil {
		return nil, nil, err
	}
	if pinner, ok := device.(Pinner); ok && staging != nil {
		if err := pinner.Pin(staging); err != nil {
			log.Warn("transfers will be slower, since memory could not be pinned", "error", err)
		}
	}
	memoryLimit := cmp.Or(int(request.GetMemoryLimit()), s.devices[index].MemoryBytes)
	return servedDevice{newSession(device, memoryLimit, log), device.BlockPolicy()}, tables(device), nil
}

// tables writes down what the host needs to know of a device.
func tables(device Device) *controlpb.OpenResponse {
	limits := device.BlockPolicy().Limits()
	response := &controlpb.OpenResponse{
		Limits: &controlpb.BlockLimits{
			WarpWidth: int64(limits.WarpWidth), MaxThreads: int64(limits.MaxThreads), MaxBlocks: int64(limits.MaxBlocks),
			SharedBytes: int64(limits.SharedBytes), Processors: int64(limits.Processors),
		},
		Specializations: make(map[string]uint32),
	}
	var held dtype.Set
	for t := range dtype.All.Each() {
		if info, ok := device.TypeMap().Lookup(t); ok {
			held |= dtype.SetOf(t)
			response.Types = append(response.Types, &controlpb.Type{
				Dtype: uint32(t), Name: info.Name, Size: int64(info.Size), Align: int64(info.Align),
				VectorWidth: int64(info.VectorWidth), Accumulator: uint32(info.Accumulator),
			})
		}
	}
	response.Casts = directCasts(device.Caster(), held)
	if specializer, ok := device.(Specializer); ok {
		for _, special := range specializer.Specializations() {
			response.Specializations[special.Operator] |= uint32(special.DTypes & held)
		}
	}
	return response
}

func directCasts(caster core.Caster, held dtype.Set) (casts []*controlpb.Cast) {
	for from := range held.Each() {
		for to := range held.Each() {
			if !op.DirectCast(from, to) {
				continue
			}
			if conversion, ok := caster.Conversion(from, to); ok {
				casts = append(casts, &controlpb.Cast{
					From: uint32(from), To: uint32(to), Route: string(conversion.Route), Function: conversion.Function,
				})
			}
		}
	}
	return casts
}

type servedDevice struct {
	*session
	policy core.BlockPolicy
}

func (d servedDevice) Launch(query []byte) ([]byte, error) {
	var problem core.Problem
	if err := json.Unmarshal(query, &problem); err != nil {
		return nil, err
	}
	return json.Marshal(d.policy.Launch(problem))
}
