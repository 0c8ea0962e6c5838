package core

// A Caster says how a device converts one dtype to another. Every route gives the same bits.
//
// A backend is asked only about the pairs that [op.DirectCast] allows.
// A [Device] answers for all, and calls the rest [CastComposed].
type Caster interface {
	// Conversion describes a cast, or reports that the device has none.
	Conversion(from, to DType) (conversion Conversion, ok bool)
}

// A Conversion describes a cast on one device.
type Conversion struct {
	Route CastRoute `json:"route"`
	// Function names what does the work in the device's kernel language.
	Function string `json:"function,omitempty"`
}

// A CastRoute is a way to convert.
type CastRoute string

// The routes.
const (
	CastNative   CastRoute = "native"   // by the device's own instruction
	CastEmulated CastRoute = "emulated" // by integer arithmetic on the bits
	CastComposed CastRoute = "composed" // through other casts
)
