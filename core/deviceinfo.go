package core

// DeviceInfo describes one of a backend's devices.
type DeviceInfo struct {
	// Name is the model, such as "NVIDIA H100 80GB HBM3".
	Name string `json:"name"`
	// Arch is the instruction set that kernels use, such as "sm_90" or "avx2".
	Arch string `json:"arch"`
	// MemoryBytes is all the memory that the device has. It is 0 if that is unknown.
	MemoryBytes int `json:"memory_bytes"`
	// Rank orders devices for "auto", which takes the highest that opens.
	Rank DeviceRank `json:"rank"`
}

// A DeviceRank says how much "auto" prefers a device.
type DeviceRank int

// The usual ranks.
const (
	RankSimulated   DeviceRank = -100
	RankCPU         DeviceRank = 0
	RankAccelerator DeviceRank = 100
)
