package reference

import (
	"math"
	"math/big"
)

// The functions in this file stand in for those of package math that lose
// digits or overflow early somewhere. Each says where.

// exp: on amd64, math.Exp overflows from 709.44 in place of 709.78.
func exp(x float64) float64 {
	if x > 709 {
		return math.Exp(x-1) * math.E
	}
	return math.Exp(x)
}

// sinh and cosh: math's overflow where exp does, though they are half its size.
func sinh(x float64) float64 {
	if math.Abs(x) > 709 {
		return math.Copysign(cosh(x), x)
	}
	return math.Sinh(x)
}

func cosh(x float64) float64 {
	if x = math.Abs(x); x > 709 {
		return math.Exp(x-2) * (math.E * math.E / 2)
	}
	return math.Cosh(x)
}

// log: on amd64, math.Log misreads subnormals.
func log(x float64) float64 {
	if 0 < x && x < 0x1p-1022 {
		return math.Log(x*0x1p52) - 52*math.Ln2
	}
	return math.Log(x)
}

// log2: math.Log2 cancels just above 1.
func log2(x float64) float64 {
	fraction, exponent := nearOne(x)
	return math.FMA(math.Log(fraction), math.Log2E, exponent)
}

// log10: math.Log10 misses some powers of ten.
func log10(x float64) float64 {
	y := log(x) * math.Log10E
	if n := math.Round(y); math.Abs(n) < 309 && math.Pow10(int(n)) == x {
		return n
	}
	return y
}

// nearOne splits x into a fraction between √½ and √2, and a power of two.
func nearOne(x float64) (fraction, exponent float64) {
	fraction, n := math.Frexp(x)
	if fraction < math.Sqrt2/2 {
		return 2 * fraction, float64(n - 1)
	}
	return fraction, float64(n)
}

// asin and acos: math's cancel near 1.
func asin(x float64) float64 { return math.Atan2(x, math.Sqrt((1-x)*(1+x))) }
func acos(x float64) float64 { return math.Atan2(math.Sqrt((1-x)*(1+x)), x) }

// atan2: math.Atan2 loses y's sign when y/x underflows.
func atan2(y, x float64) float64 { return math.Copysign(math.Atan2(y, x), y) }

// sin, cos and tan: math's keep only an absolute accuracy near their zeros and poles.
func sin(x float64) float64 { return sinOfQuarters(quarterTurns(x)) }

func cos(x float64) float64 {
	quarters, rest := quarterTurns(x)
	return sinOfQuarters(quarters+1, rest)
}

func tan(x float64) float64 {
	quarters, rest := quarterTurns(x)
	return sinOfQuarters(quarters, rest) / sinOfQuarters(quarters+1, rest)
}

func sinOfQuarters(quarters int, rest float64) float64 {
	sign := float64(1 - quarters&2)
	if quarters&1 != 0 {
		return sign * math.Cos(rest)
	}
	return sign * math.Sin(rest)
}

// quarterTurns splits x into a number of quarter turns, of which only the last two bits count, and the rest.
func quarterTurns(x float64) (quarters int, rest float64) {
	const (
		high   = 0x1.921fb54442d18p0
		middle = 0x1.1a62633145c07p-54
		low    = math.Pi/2 - high - middle
	)
	switch size := math.Abs(x); {
	case size <= math.Pi/4 || math.IsNaN(x-x):
		return 0, x
	case size < 0x1p40:
		n := math.Round(x * (2 / math.Pi))
		return int(int64(n) & 3), math.FMA(-n, low, math.FMA(-n, middle, math.FMA(-n, high, x)))
	}
	turns := new(big.Float).Quo(big.NewFloat(x), quarterTurn)
	whole, _ := new(big.Float).Add(turns, big.NewFloat(math.Copysign(0.5, x))).Int(nil)
	rest, _ = turns.Sub(turns, new(big.Float).SetInt(whole)).Mul(turns, quarterTurn).Float64()
	return int(whole.Bit(0) + 2*whole.Bit(1)), rest
}

// quarterTurn is π/2, to enough bits to reduce the largest f64.
var quarterTurn, _, _ = big.ParseFloat("1."+
	"921fb54442d18469898cc51701b839a252049c1114cf98e804177d4c76273644a29410f31c6809bbdf2a33679a7486366056"+
	"14dbe4be286e9fc26adadaa3848bc90b6aecc4bcfd8de89885d34c6fdad617feb96de80d6fdbdc70d7f6b5133f4b5d3e4822"+
	"f8963fcc9250cca3d9c8b67b8400f97142c77e0b31b4906c38aba734d22c7f51fa499ebf06caba47b9475b2c38c5e6ac410a",
	16, 1200, big.ToNearestEven)

// pow: math.Pow multiplies repeatedly, so that its error grows with y.
// This one carries y·log x in two words.
func pow(x, y float64) float64 {
	size := math.Abs(x)
	if x == 0 || size == 1 || math.IsNaN(x-x) || math.IsNaN(y-y) || x < 0 && y != math.Trunc(y) {
		return math.Pow(x, y)
	}
	sign := 1.0
	if x < 0 && math.Trunc(y/2) != y/2 {
		sign = -1
	}
	if y == 0.5 {
		return math.Sqrt(x)
	}
	power := preciseLog(size).times(sum{rounded: y})
	if math.Abs(power.rounded) > 800 {
		return sign * math.Exp(power.rounded)
	}
	twos := math.Round(power.rounded * math.Log2E)
	return sign * math.Ldexp(preciseExp(power.add(ln2.times(sum{rounded: -twos}))), int(twos))
}

var ln2 = sum{0x1.62e42fefa39efp-1, math.Ln2 - 0x1.62e42fefa39efp-1}

// preciseLog improves math.Log by a step of Newton's method.
func preciseLog(x float64) sum {
	fraction, exponent := nearOne(x)
	guess := math.Log(fraction)
	excess := preciseExpm1(sum{rounded: guess}).plus(1 - fraction).total()
	return ln2.times(sum{rounded: exponent}).plus(guess).plus(-excess / fraction).normal()
}

func preciseExp(x sum) float64 { return preciseExpm1(x.normal()).plus(1).total() }

// preciseExpm1 takes an x of at most ½. It sums the series of x/16, and then doubles the argument four times.
func preciseExpm1(x sum) sum {
	r := x.rounded / 16
	tail := 0.0
	for n := 11.0; n > 2; n-- {
		tail = r / n * (1 + tail)
	}
	small := sum{r, x.lost / 16}
	y := small.add(small.times(small).times(sum{0.5, 0}.plus(tail / 2)))
	for range 4 {
		y = y.times(y.plus(2))
	}
	return y
}

func (s sum) add(t sum) sum { return sum{s.rounded, s.lost + t.lost}.plus(t.rounded) }

func (s sum) normal() sum { return sum{rounded: s.rounded}.plus(s.lost) }

func (s sum) times(t sum) sum {
	rounded := float64(s.rounded * t.rounded)
	return sum{rounded, math.FMA(s.rounded, t.rounded, -rounded) + s.rounded*t.lost + s.lost*t.rounded}
}
