package core

// A TypeMap says how a device holds each dtype.
type TypeMap interface {
	// Lookup describes t, or reports that the device lacks it.
	Lookup(t DType) (info TypeInfo, ok bool)
}

// TypeInfo describes a dtype on one device.
type TypeInfo struct {
	// Name spells the type in the device's kernel language.
	Name  string `json:"name"`
	Size  int    `json:"size"`
	Align int    `json:"align"`
	// VectorWidth is the number of elements in the device's widest access.
	VectorWidth int `json:"vector_width"`
	// Accumulator is the dtype in which expressions and reductions of this one are computed.
	Accumulator DType `json:"accumulator"`
}

// A TypeTable is a [TypeMap] written as data.
type TypeTable map[DType]TypeInfo

// Lookup implements [TypeMap].
func (table TypeTable) Lookup(t DType) (info TypeInfo, ok bool) {
	info, ok = table[t]
	return info, ok
}
