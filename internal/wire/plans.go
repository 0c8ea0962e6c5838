package wire

import (
	"bytes"
	"encoding/gob"
	"fmt"

	"github.com/tenon/tenon/core/op"
)

// Plans cross as one gob stream, cut into frames. Their types are then described
// only once, and a decoder passes over fields that are newer than it is.

func init() {
	gob.RegisterName("tenon.Map", new(op.Map))
	gob.RegisterName("tenon.Scan", new(op.Scan))
	gob.RegisterName("tenon.MatMul", new(op.MatMul))
	gob.RegisterName("tenon.Sort", new(op.Sort))
	gob.RegisterName("tenon.ScatterAdd", new(op.ScatterAdd))
	gob.RegisterName("tenon.Call", new(op.Call))
}

type planEncoder struct {
	out     bytes.Buffer
	encoder *gob.Encoder
}

func newPlanEncoder() *planEncoder {
	e := new(planEncoder)
	e.encoder = gob.NewEncoder(&e.out)
	return e
}

// encode returns the stream's next piece, which lasts until the next call. After an error the stream is of no use.
func (e *planEncoder) encode(plan *op.Plan) ([]byte, error) {
	e.out.Reset()
	if err := e.encoder.Encode(plan); err != nil {
		return nil, err
	}
	if e.out.Len() > MaxBodyBytes {
		return nil, fmt.Errorf("its %d bytes are over the limit of %d", e.out.Len(), MaxBodyBytes)
	}
	return e.out.Bytes(), nil
}

type planDecoder struct {
	in      bytes.Reader
	decoder *gob.Decoder
}

func newPlanDecoder() *planDecoder {
	d := new(planDecoder)
	d.decoder = gob.NewDecoder(&d.in)
	return d
}

func (d *planDecoder) decode(piece []byte) (*op.Plan, error) {
	d.in.Reset(piece)
	plan := new(op.Plan)
	if err := d.decoder.Decode(plan); err != nil {
		// Wrapping would let a short plan pass for the end of the carrier.
		return nil, fmt.Errorf("malformed plan: %s", err.Error())
	}
	return plan, nil
}
