// Package blaslt runs large matrix products in cuBLASLt or hipBLASLt. The two
// have the same calls, whose symbols the struct tags give, and differ in their numbers.
package blaslt

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/hashicorp/go-hclog"

	"github.com/tenon/tenon/backends/internal/driver"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/gpu/dl"
)

type handle = driver.Handle

// An Algorithm has room for either library's heuristic result, which starts with the algorithm.
type Algorithm [12]uint64

// API is the library. Its calls return 0 for success.
type API struct {
	Path string

	Create  func(library *handle) int32 `cuda:"cublasLtCreate"  hip:"hipblasLtCreate"`
	Destroy func(library handle) int32  `cuda:"cublasLtDestroy" hip:"hipblasLtDestroy"`

	CreateLayout  func(layout *handle, element int32, rows, columns, leading int) int32      `cuda:"cublasLtMatrixLayoutCreate"       hip:"hipblasLtMatrixLayoutCreate"`
	SetLayout     func(layout handle, attribute int32, value unsafe.Pointer, size int) int32 `cuda:"cublasLtMatrixLayoutSetAttribute" hip:"hipblasLtMatrixLayoutSetAttribute"`
	DestroyLayout func(layout handle) int32                                                  `cuda:"cublasLtMatrixLayoutDestroy"      hip:"hipblasLtMatrixLayoutDestroy"`

	CreateOperation  func(operation *handle, compute, scale int32) int32                           `cuda:"cublasLtMatmulDescCreate"       hip:"hipblasLtMatmulDescCreate"`
	SetOperation     func(operation handle, attribute int32, value unsafe.Pointer, size int) int32 `cuda:"cublasLtMatmulDescSetAttribute" hip:"hipblasLtMatmulDescSetAttribute"`
	DestroyOperation func(operation handle) int32                                                  `cuda:"cublasLtMatmulDescDestroy"      hip:"hipblasLtMatmulDescDestroy"`

	CreatePreference  func(preference *handle) int32                                                 `cuda:"cublasLtMatmulPreferenceCreate"       hip:"hipblasLtMatmulPreferenceCreate"`
	SetPreference     func(preference handle, attribute int32, value unsafe.Pointer, size int) int32 `cuda:"cublasLtMatmulPreferenceSetAttribute" hip:"hipblasLtMatmulPreferenceSetAttribute"`
	DestroyPreference func(preference handle) int32                                                  `cuda:"cublasLtMatmulPreferenceDestroy"      hip:"hipblasLtMatmulPreferenceDestroy"`

	Choose func(library, operation, a, b, c, d, preference handle, wanted int32, best *Algorithm, found *int32) int32 `cuda:"cublasLtMatmulAlgoGetHeuristic" hip:"hipblasLtMatmulAlgoGetHeuristic"`

	Multiply func(
		library, operation handle,
		alpha unsafe.Pointer, a sdk.Ptr, aLayout handle, b sdk.Ptr, bLayout handle,
		beta unsafe.Pointer, c sdk.Ptr, cLayout handle, d sdk.Ptr, dLayout handle,
		algorithm *Algorithm, workspace sdk.Ptr, workspaceBytes int, stream handle,
	) int32 `cuda:"cublasLtMatmul" hip:"hipblasLtMatmul"`
}

// Numbers that both libraries share.
const (
	EpilogueBias        = 4
	PreferenceWorkspace = 1
)

// Numbers are the values of a library's other enumerations.
type Numbers struct {
	// Elements has the dtypes that the library holds, and Compute the sums that it runs, by dtype.
	Elements, Compute map[dtype.DType]int32
	ComputeTF32       int32

	Transposed                          int32
	LayoutBatchCount, LayoutBatchStride int32
	TransposeA, TransposeB              int32

	// TakesBias says that C may have a leading dimension of zero, and that these attributes set a bias.
	TakesBias             bool
	Epilogue, BiasPointer int32

	// Preferences are set as given, and each of AlignmentPreferences to the operands' alignment in bytes.
	Preferences          map[int32]int32
	AlignmentPreferences []int32
}

// workspaceBytes is what NVIDIA advises for Hopper.
const workspaceBytes = 32 << 20

// Load finds a library and binds it by its key.
func Load(search dl.Search, key string) (*API, error) {
	return dl.Load(search, func(library *dl.Library) (*API, error) {
		api := &API{Path: library.Path}
		return api, library.Bind(api, key)
	})
}

// Products prepares a device's matrix products.
type Products struct {
	device  sdk.Device
	generic sdk.Primitives
	stream  handle
	numbers *Numbers
	load    func() (*API, error)
	log     hclog.Logger
	warned  sync.Once

	// These are set by the first product that is worth the library's start, which takes a while.
	api       *API
	library   handle
	workspace sdk.Ptr
}

// New returns the products of a device whose MatMul is [Products.MatMul].
// Generic takes those that the library should not or cannot do.
func New(device sdk.Device, generic sdk.Primitives, stream handle, numbers *Numbers, load func() (*API, error), log hclog.Logger) *Products {
	return &Products{device: device, generic: generic, stream: stream, numbers: numbers, load: sync.OnceValues(load), log: log}
}

func (p *Products) start() error {
	api, err := p.load()
	if err != nil || p.api != nil {
		return err
	}
	if p.workspace == 0 {
		if p.workspace, err = p.device.Alloc(workspaceBytes); err != nil {
			return err
		}
	}
	if err := check("starting", api.Create(&p.library)); err != nil {
		return err
	}
	p.api = api
	return nil
}

// giveWay notes that the generic kernel takes the library's work. If the fault is
// the device's, that kernel's launch meets it too, and says what kind it is.
func (p *Products) giveWay(cause error) {
	p.warned.Do(func() { p.log.Warn("large matrix products will be slow", "error", cause) })
}

// Close waits for the device and releases the library.
func (p *Products) Close() error {
	if p.workspace == 0 {
		return nil
	}
	err := errors.Join(p.device.Sync(), p.device.Free(p.workspace, workspaceBytes))
	if p.api != nil {
		err = errors.Join(err, check("stopping", p.api.Destroy(p.library)))
	}
	return err
}

func check(doing string, status int32) error {
	if status != 0 {
		return fmt.Errorf("BLASLt: %s: status %d", doing, status)
	}
	return nil
}

// set calls one of the library's functions that take an attribute by address.
func set[T any](setter func(handle, int32, unsafe.Pointer, int) int32, target handle, attribute int32, value T) int32 {
	return setter(target, attribute, unsafe.Pointer(&value), int(unsafe.Sizeof(value)))
}
