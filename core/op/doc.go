// Package op is the language in which the host tells a backend what to compute.
//
// A [Plan] is a list of steps over strided [View]s. There are five primitive
// steps: [Map], [Scan], [MatMul], [Sort] and [ScatterAdd]. They are plain data,
// so a backend runs operators that were written after it was built.
//
// A [Builder] makes plans, and a [Loop] makes one Map out of [Expr]s:
//
//	rows := b.Rows(x.Shape, -1)
//	v := rows.Load(x)
//	e := v.Sub(v.ReduceMax()).Exp()
//	softmax := rows.Result(e.Div(e.ReduceSum()), x.DType)
package op
