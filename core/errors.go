package core

import "github.com/tenon/tenon/core/op"

// An Error names the operator that failed, its operands' shapes and the cause.
// Test for its kind with [errors.Is].
type Error = op.Error

// The kinds of [Error].
const (
	ErrShape       = op.ErrShape       // shapes or axes that do not fit together
	ErrDType       = op.ErrDType       // a dtype that the operator does not take
	ErrIndex       = op.ErrIndex       // an index out of range
	ErrArgument    = op.ErrArgument    // a bad attribute, a nil or freed tensor, or tensors of two devices
	ErrArithmetic  = op.ErrArithmetic  // integer division by zero, or a negative integer exponent
	ErrOutOfMemory = op.ErrOutOfMemory // the device has no room, though it goes on working
	ErrUnsupported = op.ErrUnsupported // a backend, device or dtype that is not there
	ErrBackendLost = op.ErrBackendLost // the backend died or was closed; open a new device
)
