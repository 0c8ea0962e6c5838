package vendors

import (
	"unsafe"

	"github.com/hashicorp/go-hclog"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/reference"
)

type acme struct{ reference.Backend }

func (acme) Name() string { return "acme" }

func (acme) Open(int, hclog.Logger) (sdk.Device, error) { return acmeDevice{}, nil }

type acmeDevice struct{ reference.Device }

func (d acmeDevice) MatMul(m *op.MatMul) (sdk.Kernel, error) {
	dense := m.A.Dense() && m.B.Dense() && m.Out.Dense()
	if m.A.DType != core.F32 || !dense || m.C.Present() || m.Alpha != 1 {
		return d.Device.MatMul(m)
	}
	rows, depth, columns := m.A.Length(-2), m.A.Length(-1), m.B.Length(-1)
	batches := m.Out.Elements() / (rows * columns)
	return sdk.Kernel{Name: "acme gemm", Run: func(operands []sdk.Ptr, _ sdk.Ptr) error {
		acmeGEMM(batches, rows, depth, columns, operands[0], operands[1], operands[3])
		return nil
	}}, nil
}

// acmeGEMM stands for a vendor's library.
func acmeGEMM(batches, rows, depth, columns int, a, b, out sdk.Ptr) {
	at := func(p sdk.Ptr, i int) *float32 { return (*float32)(unsafe.Add(p.Host(), 4*i)) }
	for row := range batches * rows {
		for column := range columns {
			var sum float64
			for k := range depth {
				sum += float64(*at(a, row*depth+k)) * float64(*at(b, (row/rows*depth+k)*columns+column))
			}
			*at(out, row*columns+column) = float32(sum)
		}
	}
}
