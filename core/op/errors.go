package op

import (
	"errors"
	"fmt"
)

// An ErrorKind classes a failure. It is an error itself, for [errors.Is].
type ErrorKind uint8

// The kinds of failure. Their numbers cross the process boundary and never change.
const (
	ErrShape ErrorKind = iota + 1
	ErrDType
	ErrIndex
	ErrArgument
	ErrArithmetic
	ErrOutOfMemory
	ErrUnsupported
	ErrBackendLost
)

var kindNames = [256]string{
	ErrShape:       "shape",
	ErrDType:       "dtype",
	ErrIndex:       "index",
	ErrArgument:    "argument",
	ErrArithmetic:  "arithmetic",
	ErrOutOfMemory: "out of memory",
	ErrUnsupported: "unsupported",
	ErrBackendLost: "backend lost",
}

func (k ErrorKind) Error() string { return kindNames[k] }

// An Error is a failure of a known kind.
type Error struct {
	Kind ErrorKind
	// Op is the call that failed, with its operands, as "add(f32[2 3], f32[4])". It may be empty.
	Op    string
	Cause string
}

// Errorf returns an [*Error] of the given kind.
func Errorf(kind ErrorKind, format string, args ...any) *Error {
	return &Error{Kind: kind, Cause: fmt.Sprintf(format, args...)}
}

// AsError returns the [*Error] in err's chain. If there is none, it makes one
// of the [ErrorKind] in the chain, or else of the fallback kind.
func AsError(err error, fallback ErrorKind) *Error {
	if typed, ok := errors.AsType[*Error](err); ok {
		return typed
	}
	if kind, ok := errors.AsType[ErrorKind](err); ok {
		fallback = kind
	}
	return &Error{Kind: fallback, Cause: err.Error()}
}

// In returns e as a failure of the given call.
func (e *Error) In(call string) *Error { return &Error{Kind: e.Kind, Op: call, Cause: e.Cause} }

func (e *Error) Error() string {
	if e.Op == "" {
		return fmt.Sprintf("tenon: %v: %s", e.Kind, e.Cause)
	}
	return fmt.Sprintf("tenon: %s: %v: %s", e.Op, e.Kind, e.Cause)
}

// Unwrap returns the error's kind.
func (e *Error) Unwrap() error { return e.Kind }
