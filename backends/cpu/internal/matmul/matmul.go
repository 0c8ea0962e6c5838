// Package matmul multiplies matrices on the CPU.
//
// A product of a few rows is bound by memory, so it reads the other operand once, where
// it lies. Any other is cut into blocks, each of which packs its own part of one operand,
// so workers share nothing and never wait. The shapes alone fix the order of every sum.
package matmul

import (
	"github.com/tenon/tenon/backends/cpu/internal/micro"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// An operand is a stack of matrices, with the loops that read them.
type operand struct {
	micro.Stack
	kernels *micro.Kernels
	// place is its index among a kernel's operands.
	place int
}

func (o operand) transposed() operand {
	o.Matrix = o.T()
	return o
}

func (o *operand) present() bool { return o.kernels != nil }

func (o *operand) rowsContiguous() bool { return o.Col == o.kernels.Size }

func (o *operand) columnsContiguous() bool { return o.Row == o.kernels.Size }

func (o *operand) isWide() bool { return o.kernels == o.kernels.Wide }

// A product is out = alpha * a·b + beta * c, for a stack of a's that are m by k and of b's that are k by n.
type product struct {
	a, b, c, out     operand
	batches, m, k, n int
	alpha, beta      float64
	// scale is set if c, an f32, multiplies the product instead. Beta is then zero.
	scale func(x micro.Matrix, factors micro.Ptr, rows, cols int)
	// unpaired rules out the instructions that multiply pairs.
	unpaired bool
}

func (p product) transposed() product {
	p.a, p.b, p.c, p.out, p.m, p.n = p.b.transposed(), p.a.transposed(), p.c.transposed(), p.out.transposed(), p.n, p.m
	return p
}

func (p *product) wide() *micro.Kernels { return p.a.kernels.Wide }

// Prepare returns the kernel for a product.
func Prepare(machine micro.Machine, m *op.MatMul) sdk.Kernel {
	operands := make([]operand, 4)
	for place, v := range op.Views(m) {
		if v.Present() {
			operands[place] = operand{micro.StackOf(*v), micro.For(machine.Level, v.DType), place}
		}
	}
	p := product{
		a: operands[0], b: operands[1], c: operands[2], out: operands[3], alpha: m.Alpha, beta: m.Beta,
		batches: op.Elements(m.Out.Shape[:m.Out.Rank()-2]), m: m.A.Length(-2), k: m.A.Length(-1), n: m.B.Length(-1),
	}
	return p.prepare(machine, m.A.DType)
}

// A method computes a product in blocks of its result.
type method interface {
	// begin readies a worker's scratch for a run.
	begin(scratch micro.Ptr)
	// block computes rows by cols elements from (i, j).
	block(scratch micro.Ptr, batch, i, j, rows, cols int)
}

// A plan is how a product is cut into tasks.
type plan struct {
	name       string
	rows, cols int // of a block
	micro.Arena
}

func (p product) prepare(machine micro.Machine, t core.DType) sdk.Kernel {
	// A row of the problem is a column of the result, and a few rows cost as much as one.
	problem := core.Problem{Kind: core.KernelMatMul, DType: t, Rows: p.batches * max(p.m, p.n), Length: p.k * micro.Count(min(p.m, p.n), 4)}
	launch := machine.Policy.Launch(problem)
	p = p.oriented()

	var cut plan
	var method method
	if p.suitsDots() {
		method = newDots(&p, &cut, launch.Threads)
	} else {
		method = newTiles(&p, &cut, launch.Threads)
	}
	down, across := micro.Count(p.m, cut.rows), micro.Count(p.n, cut.cols)
	blocks := p.batches * down * across
	launch.Threads, launch.Tile = min(launch.Threads, blocks), cut.rows*cut.cols
	run := machine.Spread(launch.Threads, blocks, cut.Bytes, func(n int, scratch micro.Ptr) {
		if blocks == p.batches {
			// Divisions would take as long as a tiny product.
			method.block(scratch, n, 0, 0, p.m, p.n)
			return
		}
		i, j := n/across%down*cut.rows, n%across*cut.cols
		method.block(scratch, n/(down*across), i, j, min(cut.rows, p.m-i), min(cut.cols, p.n-j))
	})
	kernel := sdk.Kernel{Name: cut.name, Launch: launch, Scratch: launch.Threads * cut.Bytes, Run: func(operands []sdk.Ptr, scratch sdk.Ptr) error {
		for _, o := range [...]*operand{&p.a, &p.b, &p.c, &p.out} {
			if o.present() {
				o.At = operands[o.place]
			}
		}
		for worker := range launch.Threads {
			method.begin(scratch.Add(worker * cut.Bytes))
		}
		run(scratch)
		return nil
	}}
	if tiles, ok := method.(*tiles); ok && tiles.guard != nil {
		careful := p
		careful.unpaired = true
		return tiles.guard.around(kernel, careful.prepare(machine, t))
	}
	return kernel
}

// tasksPerThread is enough that a slow thread delays the others little.
const tasksPerThread = 4

// oriented returns the product or its transpose, whichever is the cheaper.
func (p product) oriented() product {
	other := p.transposed()
	switch {
	case p.suitsDots() && (p.m <= p.n || !other.suitsDots()):
		return p
	case other.suitsDots(), other.tileCost() < p.tileCost():
		return other
	default:
		return p
	}
}

// An epilogue scales sums, adds c and rounds them into the result.
type epilogue struct {
	*product
	// flipped says that the result's columns are contiguous, so the sums are transposed first.
	flipped        bool
	turned, addend micro.Matrix
}

// flipRows is the rows that a flipped epilogue takes at a time: a cache line of each column.
const flipRows = 16

func newEpilogue(p *product, cut *plan, rows int) epilogue {
	e := epilogue{product: p, flipped: !p.out.rowsContiguous() && p.out.columnsContiguous()}
	if e.flipped {
		e.turned, e.addend = cut.Matrix(p.wide(), flipRows, cut.rows), cut.Matrix(p.wide(), flipRows, cut.rows)
	} else if p.c.present() {
		e.addend = cut.Matrix(p.wide(), rows, cut.cols)
	}
	return e
}

// finish overwrites sums. Unless the epilogue is flipped, they have no more rows than it was made for.
func (e *epilogue) finish(scratch micro.Ptr, sums micro.Matrix, batch, i, j, rows, cols int) {
	c, out := e.c.Nth(batch).From(i, j), e.out.Nth(batch).From(i, j)
	if !e.flipped {
		e.store(scratch, sums, c, out, rows, cols)
		return
	}
	turned := e.turned.In(scratch)
	for col := 0; col < cols; col += flipRows {
		height := min(flipRows, cols-col)
		e.wide().LoadRows(turned, sums.From(0, col).T(), height, rows)
		e.store(scratch, turned, c.From(0, col).T(), out.From(0, col).T(), height, rows)
	}
}

func (e *epilogue) store(scratch micro.Ptr, sums, c, out micro.Matrix, rows, cols int) {
	switch {
	case !e.c.present():
	case c.Row == 0:
		c = e.c.kernels.Widened(e.addend.In(scratch), c, 1, cols)
		c.Row = 0
	default:
		c = e.c.kernels.Widened(e.addend.In(scratch), c, rows, cols)
	}
	if e.scale != nil {
		for i := range rows {
			e.scale(sums.From(i, 0), c.From(i, 0).At, 1, cols)
		}
	} else if e.c.present() || e.alpha != 1 {
		e.wide().Combine(sums, c, rows, cols, e.alpha, e.beta)
	}
	e.out.kernels.Store(out, sums, rows, cols)
}
