package arraytext

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// words returns each element as text, padded to one width.
func words(t dtype.DType, data []byte) (list []string) {
	switch {
	case t.In(dtype.Floats):
		return floatWords(t, floats(t, data), "")
	case t.In(dtype.Complexes):
		var re, im []float64
		for pair := range slices.Chunk(floats(t.Real(), data), 2) {
			re, im = append(re, pair[0]), append(im, pair[1])
		}
		list = floatWords(t.Real(), re, "")
		for i, word := range floatWords(t.Real(), im, "+") {
			number := strings.TrimRight(word, " ")
			list[i] += number + "j" + word[len(number):]
		}
		return list
	}
	for element := range slices.Chunk(data, t.Size()) {
		list = append(list, scalar(t, element))
	}
	if t == dtype.Bool {
		return alignRight(list, len("False"))
	}
	return alignRight(list, 0)
}

func alignRight(list []string, width int) []string {
	for _, word := range list {
		width = max(width, len(word))
	}
	for i, word := range list {
		list[i] = fmt.Sprintf("%*s", width, word)
	}
	return list
}

func bitsOf(element []byte) uint64 {
	var padded [8]byte
	copy(padded[:], element)
	return binary.LittleEndian.Uint64(padded[:])
}

func floats(t dtype.DType, data []byte) (values []float64) {
	for element := range slices.Chunk(data, t.Size()) {
		values = append(values, t.Float(bitsOf(element)))
	}
	return values
}

// value returns an element as the widest Go type of its kind.
func value(t dtype.DType, element []byte) any {
	switch unused := 64 - 8*t.Size(); {
	case t == dtype.Bool:
		return element[0] != 0
	case t.In(dtype.Signed):
		return int64(bitsOf(element)) << unused >> unused
	case t.In(dtype.Unsigned):
		return bitsOf(element)
	case t.In(dtype.Complexes):
		z := floats(t.Real(), element)
		return complex(z[0], z[1])
	default:
		return t.Float(bitsOf(element))
	}
}

// formatted is words, with each element written by a verb of package fmt.
func formatted(t dtype.DType, data []byte, verb string) (list []string) {
	for element := range slices.Chunk(data, t.Size()) {
		list = append(list, fmt.Sprintf(verb, value(t, element)))
	}
	return alignRight(list, 0)
}

// scalar writes one element, as Python does.
func scalar(t dtype.DType, element []byte) string {
	switch x := value(t, element).(type) {
	case bool:
		return map[bool]string{false: "False", true: "True"}[x]
	case complex128:
		return fmt.Sprintf("(%s%sj)", alone(t.Real(), real(x), "", ""), alone(t.Real(), imag(x), "+", ""))
	case float64:
		return alone(t, x, "", ".0")
	default:
		return fmt.Sprint(x)
	}
}

func alone(t dtype.DType, x float64, plus, afterWhole string) string {
	if word, ok := nonFinite(x, plus); ok {
		return word
	}
	notation := byte('f')
	if size := math.Abs(x); size != 0 && (size < 1e-4 || size >= 1e16) {
		notation = 'e'
	}
	word := signed(strconv.FormatFloat(shortest(t, x), notation, -1, 64), plus)
	if !strings.ContainsAny(word, ".e") {
		word += afterWhole
	}
	return word
}

func signed(word, plus string) string {
	if strings.HasPrefix(word, "-") {
		return word
	}
	return plus + word
}

func nonFinite(x float64, plus string) (word string, ok bool) {
	return signed(op.ScalarOf(x).String(), plus), math.IsNaN(x) || math.IsInf(x, 0)
}

// shortest returns the number with the fewest digits that rounds to x in the dtype t.
func shortest(t dtype.DType, x float64) float64 {
	for digits := range 17 {
		near, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'e', digits, 64), 64)
		// An fp8 saturates, so all that lies past its largest value rounds to that.
		if op.ScalarOf(near).Bits(t) == op.ScalarOf(x).Bits(t) && (t.Size() > 1 || math.Abs(near-x) <= math.Abs(x)/16) {
			return near
		}
	}
	return x
}

const mostDecimals = 8

// floatWords writes numbers with their points in line. Plus comes before those that are not negative.
func floatWords(t dtype.DType, values []float64, plus string) []string {
	notation := notationFor(values)
	type parts struct{ whole, fraction, exponent string }
	split := make([]parts, len(values))
	var decimals, exponentDigits int
	for i, x := range values {
		if _, ok := nonFinite(x, plus); ok {
			continue
		}
		p := &split[i]
		for _, precision := range []int{-1, mostDecimals} {
			number := x
			if precision < 0 && (notation == 'e' || x != math.Trunc(x)) {
				number = shortest(t, x)
			}
			mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(number, notation, precision, 64), "e")
			p.whole, p.fraction, _ = strings.Cut(signed(mantissa, plus), ".")
			if p.fraction, p.exponent = strings.TrimRight(p.fraction, "0"), exponent; len(p.fraction) <= mostDecimals {
				break
			}
		}
		decimals, exponentDigits = max(decimals, len(p.fraction)), max(exponentDigits, len(p.exponent)-1)
	}
	list := make([]string, len(values))
	for i, p := range split {
		switch word, ok := nonFinite(values[i], plus); {
		case ok:
			list[i] = word
		case notation == 'f':
			list[i] = fmt.Sprintf("%s.%-*s", p.whole, decimals, p.fraction)
		default:
			zeros := strings.Repeat("0", decimals-len(p.fraction))
			list[i] = fmt.Sprintf("%s.%s%se%s%0*s", p.whole, p.fraction, zeros, p.exponent[:1], exponentDigits, p.exponent[1:])
		}
	}
	return alignRight(list, 0)
}

// notationFor chooses exponents if the values are large, small or far apart.
func notationFor(values []float64) byte {
	smallest, largest := math.Inf(1), 0.0
	for _, x := range values {
		if size := math.Abs(x); size > 0 && !math.IsInf(size, 0) {
			smallest, largest = min(smallest, size), max(largest, size)
		}
	}
	if largest >= 1e8 || smallest < 1e-4 || largest/smallest > 1000 {
		return 'e'
	}
	return 'f'
}
