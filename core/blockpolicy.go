package core

// A BlockPolicy decides how work is spread over a device.
type BlockPolicy interface {
	Limits() BlockLimits
	// Launch returns the shape in which to run a problem. The same problem always gets the same answer.
	Launch(Problem) Launch
}

// BlockLimits describes a device's parallel hardware.
type BlockLimits struct {
	// WarpWidth is the lanes that move in step. On a CPU it is the f32 lanes of a vector.
	WarpWidth int `json:"warp_width"`
	// MaxThreads is the most threads in a block. On a CPU it is the workers.
	MaxThreads int `json:"max_threads"`
	// MaxBlocks is the most blocks in a launch.
	MaxBlocks int `json:"max_blocks"`
	// SharedBytes is the fast memory that a block can have.
	SharedBytes int `json:"shared_bytes"`
	// Processors is the multiprocessors, compute units or cores.
	Processors int `json:"processors"`
}

// A KernelKind is a pattern of memory access that has its own best launch.
type KernelKind string

// The kinds of kernel.
const (
	KernelElementwise KernelKind = "elementwise"
	KernelTranspose   KernelKind = "transpose" // elementwise, over operands whose orders differ
	KernelRows        KernelKind = "rows"      // reductions along the axis that is contiguous in memory
	KernelColumns     KernelKind = "columns"   // reductions across it
	KernelMatVec      KernelKind = "matvec"    // reductions of rows that share an operand
	KernelScan        KernelKind = "scan"
	KernelSort        KernelKind = "sort"
	KernelSelect      KernelKind = "select" // the first few of a sort
	KernelSample      KernelKind = "sample"
	KernelScatter     KernelKind = "scatter"
	KernelMatMul      KernelKind = "matmul"
	KernelQuantized   KernelKind = "quantized" // a product of few rows with packed weights
	KernelAttention   KernelKind = "attention"
	KernelFourier     KernelKind = "fourier"
	KernelDepthwise   KernelKind = "depthwise" // a convolution in which each filter reads one channel
)

// A Problem is work to launch: Rows independent rows, each of Length elements.
type Problem struct {
	Kind   KernelKind `json:"kind"`
	DType  DType      `json:"dtype"`
	Rows   int        `json:"rows"`
	Length int        `json:"length"`
	// Interleaved is how many rows lie side by side in memory, where a row's own elements do not.
	Interleaved int `json:"interleaved,omitempty"`
	// Vector is the elements that one access can take from these operands. Zero means one.
	Vector int `json:"vector,omitempty"`
	// Passes is how often each row is gone over, as three times for a softmax. Zero means once.
	Passes int `json:"passes,omitempty"`
	// Streams is how many operands as large as the one of DType are read. Zero means one.
	Streams int `json:"streams,omitempty"`
}

// A Launch is the shape in which a kernel runs.
type Launch struct {
	// Threads is the threads in a block. On a CPU it is the workers to use.
	Threads int `json:"threads"`
	// RowThreads is how many of them share a row.
	RowThreads int `json:"row_threads"`
	// Tile is the elements that a thread takes at a time.
	Tile int `json:"tile"`
	// RowTile is the rows from which it takes that many. Zero means one.
	RowTile int `json:"row_tile,omitempty"`
	// Splits is the blocks that share a row.
	Splits int `json:"splits"`
	// Cached is the elements of a row that a block keeps in shared memory between passes.
	Cached int `json:"cached,omitempty"`
	// Prefetched is the elements of a row that are asked for while memory would be idle, and Wave the rows that run at once.
	// The first wave of a product does so while the previous kernel ends. Other rows do so for the next wave, between passes.
	Prefetched int `json:"prefetched,omitempty"`
	Wave       int `json:"wave,omitempty"`
}
