// Package npy reads and writes NumPy's file for one array. It reads versions 1
// to 3, in either byte order and either memory order.
package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/formats/internal/fileio"
	"github.com/tenon/tenon/formats/tensorfile"
)

// Magic is how every npy file begins.
const Magic = "\x93NUMPY"

const maxHeader = 1 << 16 // only records, which tenon lacks, need more

// typeCodes are NumPy's, less the byte order.
var typeCodes = map[core.DType]string{
	core.Bool: "b1",
	core.I8:   "i1", core.I16: "i2", core.I32: "i4", core.I64: "i8",
	core.U8: "u1", core.U16: "u2", core.U32: "u4", core.U64: "u8",
	core.F16: "f2", core.F32: "f4", core.F64: "f8",
	core.C64: "c8", core.C128: "c16",
}

// Open reads the header of an npy file. The file's one entry takes the file's
// name, less its extension.
func Open(path string) (*tensorfile.File, error) {
	name := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	entry, closer, err := fileio.Parse(path, func(file *io.SectionReader) (*tensorfile.Entry, error) {
		return readEntry(name, file)
	})
	if err != nil {
		return nil, err
	}
	return tensorfile.New(path, []*tensorfile.Entry{entry}, closer)
}

// The header is a Python dictionary, with these keys in any order.
var (
	descrPattern = regexp.MustCompile(`['"]descr['"]\s*:\s*['"]([<>|=]?)([^'"]*)['"]`)
	orderPattern = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	shapePattern = regexp.MustCompile(`['"]shape['"]\s*:\s*\(((?:\s*\d+L?\s*,)*(?:\s*\d+L?)?)\s*\)`)
	digits       = regexp.MustCompile(`\d+`)
)

func readEntry(name string, file *io.SectionReader) (*tensorfile.Entry, error) {
	header, start, err := readHeader(file)
	if err != nil {
		return nil, err
	}
	descr, order, axes := descrPattern.FindStringSubmatch(header), orderPattern.FindStringSubmatch(header), shapePattern.FindStringSubmatch(header)
	if descr == nil || order == nil || axes == nil {
		return nil, fmt.Errorf("the header %.200q does not describe an array of numbers", strings.TrimSpace(header))
	}
	t, err := parseType(descr[2])
	if err != nil {
		return nil, err
	}
	var shape []int
	for _, text := range digits.FindAllString(axes[1], -1) {
		length, err := strconv.Atoi(text)
		if err != nil {
			return nil, fmt.Errorf("the shape (%s) is impossible", axes[1])
		}
		shape = append(shape, length)
	}
	entry, err := tensorfile.NewEntry(name, tensorfile.Plain(t), shape, file, start)
	if err != nil {
		return nil, err
	}
	entry.BigEndian, entry.ColumnMajor = descr[1] == ">", order[1] == "True"
	return entry, nil
}

// readHeader returns the dictionary's text, and where the data starts.
func readHeader(file *io.SectionReader) (header string, start int64, err error) {
	if !fileio.HasPrefix(file, Magic) {
		return "", 0, errors.New("not an npy file")
	}
	var preamble struct {
		_            [len(Magic)]byte
		Major, Minor uint8
		Length       uint32
	}
	if err := binary.Read(file, binary.LittleEndian, &preamble); err != nil {
		return "", 0, err
	}
	start = int64(binary.Size(preamble))
	switch {
	case preamble.Major == 1: // its length has 16 bits
		preamble.Length, start = preamble.Length&0xffff, start-2
	case preamble.Major != 2 && preamble.Major != 3:
		return "", 0, fmt.Errorf("npy version %d.%d is not supported", preamble.Major, preamble.Minor)
	case preamble.Length > maxHeader:
		return "", 0, fmt.Errorf("the header is corrupt: it would take %d bytes", preamble.Length)
	}
	text := make([]byte, preamble.Length)
	_, err = file.ReadAt(text, start)
	return string(text), start + int64(len(text)), err
}

func parseType(code string) (core.DType, error) {
	for t, known := range typeCodes {
		if known == code {
			return t, nil
		}
	}
	return 0, fmt.Errorf("the NumPy type %q is not supported: only bools and numbers are", code)
}
