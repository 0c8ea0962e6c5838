// Package core gives Go programs tensors and operators on any accelerator, without cgo.
//
// [Open] starts a backend in a process of its own and returns its [Device].
// Import package backends, or only backends/cpu, to link some in:
//
//	dev, err := core.Open(ctx, "auto")
//	...
//	x := core.FromSlice(dev, []float32{1, 2, 3, 4, 5, 6}, 2, 3)
//	y := core.Softmax(x, -1)
//	values, err := core.ToSlice[float32](ctx, y)
//
// # Errors
//
// Operators queue work and return at once. A failure travels in the result and
// in all that is computed from it, and comes out of [Tensor.Err] or a read.
// Other tensors and the device stay usable, and no input causes a panic.
//
// # Shapes and dtypes
//
// Operands broadcast as in NumPy, and may have any strides. A negative axis counts
// from the end. Operands share a dtype: nothing is promoted, so use [Cast]. Floats
// narrower than f32 are computed in f32 and rounded once. A real function, such
// as [Exp] or [Mean], gives f64 for integers and bools. Indices come out as i64, and go
// in as i32 or i64. The same inputs give the same bits on the same device.
//
// # Views and writes
//
// [Reshape], [Transpose], [Slice] and their kind return views, which share memory and
// failures with their input. Only [WriteAt], [AppendKV] and the functions that end in Into change
// a tensor. If it overlaps an input, the effect is that of reading all inputs first.
//
// # Memory
//
// [Tensor.Free] and a [Scope] release memory at a known point. Otherwise Go's collector
// does, and the device runs it as its memory grows. [Compile] fuses a function's
// operators, and plans the memory between them.
//
// # Devices
//
// A [TypeMap], a [Caster] and a [BlockPolicy] say how a device holds types, converts
// them and spreads work. Each backend implements them: see package sdk.
package core
