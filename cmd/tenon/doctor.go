package main

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/cpuid/v2"
	"github.com/spf13/cobra"

	"github.com/tenon/tenon/backends/nvidia"
	"github.com/tenon/tenon/backends/rocm"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/sdk/gpu"
	"github.com/tenon/tenon/sdk/gpu/dl"
)

func newDoctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Say what is installed, what is missing and how to get it, and try each device",
		Long: `Say what is installed, what is missing and how to get it, and try each device.

A vendor's libraries matter only if you have its GPU. The status is 1 if a
device is present and does not work, or if there is no device at all.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return doctor(command.Context(), command.OutOrStdout())
		},
	}
}

func doctor(ctx context.Context, out io.Writer) error {
	fmt.Fprintf(out, "tenon %s, %s, %s/%s\n", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	cache := dl.Finding{Name: "kernel cache"}
	if cache.Found, cache.Err = gpu.CacheFolder(); cache.Err != nil {
		cache.Err = fmt.Errorf("%w; set TENON_CACHE to a private, writable folder", cache.Err)
	}
	printFindings(out, "Host", "missing", dl.Finding{Name: "instructions", Found: instructionSets()}, cache)
	printFindings(out, "NVIDIA", "missing", nvidia.Libraries()...)
	printFindings(out, "AMD", "missing", rocm.Libraries()...)

	backends, err := core.Backends(ctx)
	if err != nil {
		return err
	}
	var plugins, devices []dl.Finding
	for _, backend := range backends {
		plugin := dl.Finding{Name: backend.Name, Found: origin(backend)}
		if len(backend.Devices) == 0 {
			plugin.Err = fmt.Errorf("%s: %s", origin(backend), backend.Reason)
		}
		plugins = append(plugins, plugin)
		for index, info := range backend.Devices {
			devices = append(devices, tryDevice(ctx, fmt.Sprintf("%s:%d", backend.Name, index), info))
		}
	}
	printFindings(out, "Backends", "unused", plugins...)
	printFindings(out, "Devices", "FAILS", devices...)
	if len(devices) == 0 || slices.ContainsFunc(devices, func(f dl.Finding) bool { return f.Err != nil }) {
		return errReported
	}
	return nil
}

// printFindings prints a section, in which a finding with an error is marked with lack.
func printFindings(out io.Writer, title, lack string, findings ...dl.Finding) {
	fmt.Fprintf(out, "\n%s\n", title)
	for _, finding := range findings {
		mark, text := "ok", finding.Found
		if finding.Err != nil {
			mark, text = lack, finding.Err.Error()
		}
		label := fmt.Sprintf("  %-7s  %-12s  ", mark, finding.Name)
		fmt.Fprintln(out, label+strings.ReplaceAll(text, "\n", "\n"+strings.Repeat(" ", len(label))))
	}
}

// instructionSets lists those of the processor's extensions that matter to tensors.
func instructionSets() string {
	sets := []string{runtime.GOARCH}
	for _, feature := range []cpuid.FeatureID{
		cpuid.AVX2, cpuid.FMA3, cpuid.F16C, cpuid.AVX512F, cpuid.AVX512BF16, cpuid.AVX512VNNI, cpuid.AMXBF16, cpuid.ASIMD, cpuid.SVE,
	} {
		if cpuid.CPU.Has(feature) {
			sets = append(sets, feature.String())
		}
	}
	return strings.Join(sets, " ")
}

func tryDevice(ctx context.Context, name string, info core.DeviceInfo) dl.Finding {
	start := time.Now()
	err := multiply(ctx, name)
	found := fmt.Sprintf("%s; opened it and ran a product in %v", describeDevice(info), time.Since(start).Round(time.Millisecond))
	return dl.Finding{Name: name, Found: found, Err: err}
}

// multiply needs all of a backend: its memory, its compiler and any BLAS.
func multiply(ctx context.Context, name string) error {
	const (
		side     = 128
		patience = time.Minute
	)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	device, err := core.Open(ctx, name)
	if err != nil {
		return err
	}
	defer device.Close()
	ones := core.Ones(device, core.F32, side, side)
	product, err := core.ToSlice[float32](ctx, core.MatMul(ones, ones))
	if err != nil {
		return err
	}
	if wrong := slices.IndexFunc(product, func(x float32) bool { return x != side }); wrong >= 0 {
		return fmt.Errorf("a product gave %v in place of %d; run `tenon conform --backend %s` for the details", product[wrong], side, name)
	}
	return nil
}
