"""Prints a case for each rule in docs/operators.md. Every expected value is worked out from the rule.

The conformance suite embeds the output: python rule_cases.py > ../sdk/backendtest/rules.jsonl
"""

import cmath
import math
from collections.abc import Iterator, Sequence
from math import inf, nan

from casefile import TOLERANCES, Array, Attr, Case, Number, array, print_cases

type Nested = Number | Sequence[Nested]
type Inputs = Sequence[Array | None]

FLOATS = ("f16", "bf16", "f32", "f64")
LARGEST = {"f16": 65504.0, "bf16": 255.0 * 2**120, "f32": (2**24 - 1.0) * 2**104, "f64": (2**53 - 1.0) * 2**971}


def tensor(dtype: str, values: Nested) -> Array:
    shape, level = [], [values]
    while level and isinstance(level[0], Sequence):
        shape.append(len(level[0]))
        level = [item for row in level if isinstance(row, Sequence) for item in row]
    return array(dtype, (item for item in level if not isinstance(item, Sequence)), shape)


def filled(dtype: str, value: Number, *shape: int) -> Array:
    return {**array(dtype, [value], shape), "strides": [0] * len(shape)}


def empty(dtype: str, *shape: int) -> Array:
    return array(dtype, [], shape)


def exact(name: str, inputs: Inputs, *want: Array, **attrs: Attr) -> Case:
    """Returns a case of the operator with which its name starts."""
    first = next(x for x in inputs if x)
    return {
        "name": f"{name}/{first['dtype']}",
        "op": name.split("/")[0],
        "attrs": attrs,
        "inputs": inputs,
        "want": want,
    }


def near(name: str, inputs: Inputs, *want: Array, **attrs: Attr) -> Case:
    return {**exact(name, inputs, *want, **attrs), "rtol": TOLERANCES[want[0]["dtype"]], "atol": 0}


def fails(name: str, error: str, inputs: Inputs, **attrs: Attr) -> Case:
    case = exact(name, inputs, **attrs)
    del case["want"]
    return {**case, "error": error}


def f32(values: Nested) -> Array:
    return tensor("f32", values)


def i64(values: Nested) -> Array:
    return tensor("i64", values)


def bools(values: Nested) -> Array:
    return tensor("bool", values)


def dtypes() -> Iterator[Case]:
    for op in ("add", "lt", "matmul", "swiglu"):
        yield fails(f"{op}/no-promotion", "dtype", [f32([1]), tensor("f16", [1])])
    yield fails("concat/no-promotion", "dtype", [f32([1]), i64([1])], axis=0)
    yield fails("where/no-promotion", "dtype", [bools([True]), f32([1]), i64([1])])
    yield fails("where/condition", "dtype", [f32([1]), f32([1]), f32([1])])
    yield fails("and/floats", "dtype", [f32([1]), f32([1])])
    yield fails("lt/complex", "dtype", [tensor("c64", [1j]), tensor("c64", [1j])])
    yield fails("gather/float-indices", "dtype", [f32([1]), f32([0])])
    yield near("rms_norm/f32-weight", [tensor("bf16", [2, 2]), f32([3, 5])], tensor("bf16", [3, 5]), eps=0)
    for t in ("bool", "u8", "i64"):
        ones = tensor(t, [True, False] if t == "bool" else [1, 0])
        yield near("exp/gives-f64", [ones], tensor("f64", [math.e, 1]))
        yield exact("sqrt/gives-f64", [ones], tensor("f64", [1, 0]))
        yield exact("mean/gives-f64", [ones], tensor("f64", 0.5))
        yield near("pow_scalar/gives-f64", [ones], tensor("f64", [1, 0]), value=0.5)
    yield exact("sum/widens", [filled("i8", 127, 1000)], i64(127000))
    yield exact("sum/widens", [filled("u8", 255, 1000)], tensor("u64", 255000))
    yield exact("sum/widens", [bools([True, True, False])], i64(2))
    yield exact("prod/widens", [bools([True, True])], i64(1))
    yield exact("cumsum/widens", [bools([True, True, False])], i64([1, 2, 2]))
    yield exact(
        "matmul/gives-i32", [filled("i8", -128, 1, 300), filled("i8", -128, 300, 1)], tensor("i32", [[300 << 14]])
    )
    yield exact("not/logical", [bools([True, False])], bools([False, True]))
    yield exact("xor/logical", [bools([True, True, False]), bools([True, False, False])], bools([False, True, False]))


def rounding() -> Iterator[Case]:
    yield exact("add/ties-to-even", [tensor("bf16", [256, 258]), tensor("bf16", 1)], tensor("bf16", [256, 260]))
    yield exact("add/ties-to-even", [tensor("f16", [2048, 2050]), tensor("f16", 1)], tensor("f16", [2048, 2052]))
    yield exact("add/saturates", [tensor("f8e4m3", [448, -448])] * 2, tensor("f8e4m3", [448, -448]))
    yield exact("sum/rounds-once", [tensor("bf16", [256, 1, 1, 1, 1])], tensor("bf16", 260))
    yield exact("cumsum/rounds-once", [tensor("bf16", [256, 1, 1, 1, 1])], tensor("bf16", [256, 256, 258, 260, 260]))
    yield exact(
        "matmul/rounds-once", [filled("bf16", 1, 1, 1024), filled("bf16", 1, 1024, 1)], tensor("bf16", [[1024]])
    )
    column, bias = filled("bf16", 1, 2, 2), tensor("bf16", [256, -3])
    yield exact("linear/rounds-once", [column, column, bias], tensor("bf16", [[258, 0]] * 2), activation="relu")
    updates = filled("bf16", 1, 4)
    yield exact("scatter_add/rounds-once", [tensor("bf16", [256]), i64([0] * 4), updates], tensor("bf16", [260]))
    yield exact("mul_scalar/unrounded", [tensor("f16", [2**-10])], tensor("f16", [1024]), value=2**20)
    yield exact("add_scalar/unrounded", [tensor("bf16", [-256])], tensor("bf16", [1]), value=257)
    yield near("pow_scalar/f64-exponent", [f32([-1])], f32([-1]), value=2**24 + 1)
    yield exact("mul/subnormals", [f32([2**-126, 2**-149]), f32([0.5, 2])], f32([2**-127, 2**-148]))
    fine = 1 + 2**-16
    yield exact(
        "matmul/true-f32", [filled("f32", fine, 16, 16), filled("f32", 1, 16, 16)], filled("f32", 16 * fine, 16, 16)
    )
    yield near("sum/pairwise", [filled("f32", 0.1, 1 << 20)], f32(0.1 * (1 << 20)))
    yield near("sum/pairwise-across", [filled("f32", 0.1, 1 << 18, 2)], f32([0.1 * (1 << 18)] * 2), axes=[0])
    yield near("var/large-mean", [f32([1e6 + step for step in (0, 1, 2, 3)])], f32(1.25))
    spread = [step / math.sqrt(1.25) for step in (-1.5, -0.5, 0.5, 1.5)]
    yield near("layer_norm/large-mean", [f32([1e6 + step for step in (0, 1, 2, 3)])], f32(spread), eps=0)


def casts() -> Iterator[Case]:
    def cast(rule: str, source: str, values: Nested, target: str, want: Nested) -> Case:
        return exact(f"cast/{rule}/{target}", [tensor(source, values)], tensor(target, want), to=target)

    for sign in "iu":
        for bits in (8, 16, 32, 64):
            low = -(1 << bits - 1) if sign == "i" else 0
            high, target = low + (1 << bits) - 1, f"{sign}{bits}"
            values = [1.9, -1.9, nan, inf, -inf, high + 1.0, -1e30]
            yield cast("saturates", "f32", values, target, [1, max(-1, low), 0, high, low, high, low])
            yield cast("wraps", "i64", [-1, 1 << 62 | 5], target, [-1 if low else high, 5 | (bits == 64) << 62])
    for target, top in (("f8e4m3", 448), ("f8e5m2", 57344)):
        for source in ("f32", "f64", "bf16"):
            yield cast("saturates", source, [inf, -inf, 1e6, nan, -0.0], target, [top, -top, top, nan, -0.0])
    yield cast("keeps-infinity", "f8e5m2", [inf, -inf], "f32", [inf, -inf])
    yield cast("overflows", "f32", [65519, 65520, 2**-25, 1.5 * 2**-25], "f16", [65504, inf, 0, 2**-24])
    yield cast("rounds-once", "f64", [1 + 2**-11 + 2**-40], "f16", [1 + 2**-10])
    yield cast("rounds-once", "f64", [1 + 2**-4 + 2**-40], "f8e4m3", [1.125])
    yield cast("rounds-once", "i32", [2**30 + 2**22 + 1], "bf16", [2**30 + 2**23])
    yield cast("rounds-once", "i64", [2**62 + 2**38 + 1], "f32", [2**62 + 2**39])
    yield cast("rounds-once", "u64", [2**63 + 2**55 + 1], "bf16", [2**63 + 2**56])
    yield cast("not-zero", "f64", [0, -0.0, nan, 1e-300], "bool", [False, False, True, True])
    yield cast("not-zero", "i64", [0, 256, 1 << 32], "bool", [False, True, True])
    yield cast("real-part", "i8", [-3], "c64", [-3])
    yield fails("cast/complex-to-real", "dtype", [tensor("c64", [1])], to="f32")


def faults() -> Iterator[Case]:
    for op in ("div", "rem", "mod"):
        yield from (fails(f"{op}/by-zero", "arithmetic", [tensor(t, [1, 2]), tensor(t, [1, 0])]) for t in ("u8", "i64"))
    yield fails("div_scalar/by-zero", "arithmetic", [i64([1])], value=0)
    yield fails("pow/negative-exponent", "arithmetic", [i64([2, 2]), i64([1, -1])])
    yield exact("div/lowest", [i64([-(2**63), -7]), i64([-1, 2])], i64([-(2**63), -3]))
    for name, bad in (("negative", tensor("i32", [0, -1])), ("past", i64([0, 2])), ("far", i64([0, 1 << 32]))):
        x = f32([1, 2])
        yield fails(f"gather/{name}", "index", [x, bad])
        yield fails(f"take_along_axis/{name}", "index", [x, bad], axis=0)
        yield fails(f"scatter_add/{name}", "index", [x, bad, x])
        yield fails(f"one_hot/{name}", "index", [bad], depth=2)
        yield fails(f"cross_entropy/{name}", "index", [f32([[1, 2], [3, 4]]), bad])
    yield fails("gather/from-nothing", "index", [empty("f32", 0), i64([0])])


def shapes() -> Iterator[Case]:
    row, matrix, nothing = f32([1, 2, 3]), f32([[1, 2, 3], [4, 5, 6]]), empty("f32", 2, 0)
    yield fails("add/no-broadcast", "shape", [matrix, f32([1, 2])])
    yield fails("matmul/inner", "shape", [matrix, matrix])
    yield fails("matmul/rank-0", "shape", [f32(1), row])
    yield fails("sum/axis", "shape", [matrix], axes=[2])
    yield fails("softmax/axis", "shape", [matrix], axis=-3)
    yield fails("hadamard/length", "shape", [row])
    yield fails("reshape/count", "shape", [matrix], shape=[4, -1])
    yield fails("broadcast_to/shrinks", "shape", [matrix], shape=[3])
    yield fails("rms_norm/weight", "shape", [matrix, f32([1, 2])], eps=1e-5)
    yield fails("topk/too-many", "argument", [row], k=4)
    for start, stop, step in ((-1, 2, 1), (2, 1, 1), (0, 4, 1), (0, 2, 0), (0, 2, -1)):
        yield fails(f"slice/{start}:{stop}:{step}", "index", [row], axis=0, start=start, stop=stop, step=step)
    yield exact("slice/at-the-end", [row], empty("f32", 0), axis=0, start=3, stop=3)
    yield from (fails(f"{op}/of-nothing", "shape", [nothing], axes=[1]) for op in ("max", "min"))
    yield from (fails(f"{op}/of-nothing", "shape", [nothing]) for op in ("argmax", "argmin"))
    for op, identity in (("sum", 0), ("prod", 1), ("mean", nan), ("logsumexp", -inf), ("norm", 0)):
        yield exact(f"{op}/of-nothing", [nothing], f32([identity] * 2), axes=[1])
    yield from (exact(f"{op}/of-nothing", [empty("bool", 0)], bools(op == "all")) for op in ("any", "all"))
    yield exact("max/no-rows", [empty("f32", 0, 3)], empty("f32", 0), axes=[1])
    yield from (exact(f"{op}/empty", [nothing], nothing) for op in ("exp", "softmax", "cumsum", "tril", "copy"))
    yield exact("add/empty", [nothing, f32([[1], [2]])], nothing)
    yield exact("sort/empty", [nothing], nothing, empty("i64", 2, 0))
    yield exact("gather/no-indices", [matrix, empty("i64", 0)], empty("f32", 0, 3))
    yield exact("pad/empty", [nothing], f32([[7], [7]]), before=[0, 1], after=[0, 0], value=7)
    yield exact("matmul/empty-inner", [nothing, empty("f32", 0, 1)], f32([[0], [0]]))
    yield exact("gemm/empty-inner", [nothing, empty("f32", 0, 3), row], f32([[2, 4, 6]] * 2), beta=2)
    yield exact("linear/empty-inner", [nothing, empty("f32", 3, 0), row], f32([[1, 2, 3]] * 2))
    yield from (exact(f"{op}/rank-0", [f32(3)], f32(3)) for op in ("abs", "sum", "max", "mean", "transpose", "copy"))
    yield exact("reshape/rank-0", [f32([[3]])], f32(3), shape=[])


def special_values(t: str) -> Iterator[Case]:
    def x(values: Nested) -> Array:
        return tensor(t, values)

    top, mixed = LARGEST[t], x([1, nan, inf, nan, -inf])
    yield from (exact(f"{op}/nan", [mixed], x(nan)) for op in ("max", "min"))
    yield from (exact(f"{op}/nan", [mixed], i64(1)) for op in ("argmax", "argmin"))
    yield from (
        exact(f"{op}/ties", [x([[0, -0.0, 0], [-inf] * 3, [inf] * 3])], i64([0] * 3)) for op in ("argmax", "argmin")
    )
    left, right = x([nan, 1, 0, -0.0]), x([1, nan, -0.0, 0])
    yield exact("maximum/nan-and-zeros", [left, right], x([nan, nan, 0, 0]))
    yield exact("minimum/nan-and-zeros", [left, right], x([nan, nan, -0.0, -0.0]))
    yield exact("max/zeros", [x([[0, -0.0], [-0.0, 0], [-0.0, -0.0]])], x([0, 0, -0.0]), axes=[1])
    yield exact("clamp/nan", [mixed], x([1, nan, 2, nan, -2]), min=-2, max=2)
    yield exact("relu/nan", [mixed], x([1, nan, inf, nan, 0]))
    yield from (exact(f"{op}/nan", [x([nan]), x([nan])], bools([op == "ne"])) for op in ("eq", "ne", "le", "ge"))
    yield exact("sort/nan", [mixed], x([-inf, 1, inf, nan, nan]), i64([4, 0, 2, 1, 3]))
    yield exact("sort/stable", [x([0, 2, -0.0, 2])], x([2, 2, 0, -0.0]), i64([1, 3, 0, 2]), descending=True)
    yield exact("topk/nan", [mixed], x([nan, nan, inf]), i64([1, 3, 2]), k=3)
    yield exact("topk/ties", [x([2, 1, 1, 1])], x([1, 1]), i64([1, 2]), k=2, largest=False)
    yield exact("abs/zeros", [x([-0.0, -inf])], x([0, inf]))
    yield exact("neg/zeros", [x([-0.0, 0])], x([0, -0.0]))
    yield exact("round/halves", [x([0.5, 1.5, 2.5, -0.5, -2.5, top])], x([0, 2, 2, -0.0, -2, top]))
    dividends, divisors = x([7, -7, 7, -7]), x([4, 4, -4, -4])
    yield exact("rem/signs", [dividends, divisors], x([3, -3, 3, -3]))
    yield exact("mod/signs", [dividends, divisors], x([3, 1, -1, -3]))
    yield near("pow/specials", [x([-2, -2, 0, nan, 1]), x([3, 0.5, 0, 0, nan])], x([-8, nan, 1, 1, 1]))
    yield exact("log/specials", [x([0, -1, inf, 1])], x([-inf, nan, inf, 0]))
    yield exact("exp/specials", [x([-inf, inf, top, -top, nan])], x([0, inf, inf, 0, nan]))
    for op, f in (("sin", math.sin), ("cos", math.cos), ("tan", math.tan)):
        yield near(f"{op}/large", [x([49152, top])], x([f(49152), f(top)]))
    for op, f in (("asinh", math.asinh), ("acosh", math.acosh), ("tanh", math.tanh), ("atan", math.atan)):
        yield near(f"{op}/large", [x([top])], x([f(top)]))
    for op in ("silu", "softplus", "mish", "gelu", "hard_swish"):
        yield near(f"{op}/finite", [x([top, -top])], x([top, 0]))
    yield near("gelu/finite-tanh", [x([top, -top])], x([top, 0]), approximate="tanh")
    yield from (near(f"{op}/finite", [x([top, -top])], x([1, 0])) for op in ("sigmoid", "hard_sigmoid"))
    yield near("elu/finite", [x([top, -top])], x([top, -1]))
    yield near("selu/finite", [x([1024, -top])], x([1024 * 1.0507009873554805, -1.7580993408473766]))
    yield near(
        "logsumexp/large", [x([[1000, 1000], [-inf, -inf], [inf, 0]])], x([1000 + math.log(2), -inf, inf]), axes=[1]
    )
    yield near("softmax/hidden-row", [x([[-inf, -inf], [top, top], [-inf, 0]])], x([[0, 0], [0.5, 0.5], [0, 1]]))
    yield near("log_softmax/large", [x([1000, 0])], x([0, -1000]))
    yield near("causal_softmax/masked", [x([[nan, inf], [5, nan], [1, 1]])], x([[0, 0], [1, 0], [0.5, 0.5]]))
    yield exact("gemm/unread-c", [x([[2]]), x([[3]]), x([[nan]])], x([[6]]))
    yield near("cosine_similarity/zero", [x([[0, 0], [3, 4]]), x([[1, 0]])], x([[0], [0.6]]))
    yield near("normalize/zero", [x([[0, 0], [3, 4]])], x([[0, 0], [0.6, 0.8]]))
    yield exact("where/unchosen", [bools([True, False]), x([1, nan]), x([inf, 2])], x([1, 2]))
    yield exact("tril/unchosen", [x([[1, nan], [2, 3]])], x([[1, 0], [2, 3]]))


def small_arguments() -> Iterator[Case]:
    for t, tiny in (("f32", 2**-30), ("f64", 2**-70)):
        for op in ("expm1", "log1p", "sinh", "tanh", "asinh", "atanh", "elu"):
            yield near(f"{op}/small", [tensor(t, [-tiny])], tensor(t, [-tiny]))
        yield near("softplus/tail", [tensor(t, [-30])], tensor(t, [math.log1p(math.exp(-30))]))
        yield near("gelu/tail", [tensor(t, [-6])], tensor(t, [-3 * math.erfc(6 / math.sqrt(2))]))


def complex_numbers() -> Iterator[Case]:
    for t, part, huge in (("c64", "f32", 2.0**100), ("c128", "f64", 2.0**1000)):
        values = [(3 + 4j) * huge, (3 - 4j) / huge]
        z = tensor(t, values)
        yield near("abs/no-overflow", [z], tensor(part, [5 * huge, 5 / huge]))
        yield near("div/no-overflow", [z, z], tensor(t, [1, 1]))
        yield near("reciprocal/no-overflow", [z], tensor(t, [1 / value for value in values]))
        for op, f in (("sqrt", cmath.sqrt), ("log", cmath.log)):
            points = [*values, complex(-4, 0), complex(-4, -0.0)]
            yield near(f"{op}/branch", [tensor(t, points)], tensor(t, [f(point) for point in points]))
        yield exact("sqrt/zero", [tensor(t, [0])], tensor(t, [0]))
        yield near("pow_scalar/zero", [tensor(t, [0, 2j])], tensor(t, [0, -4]), value=2)


def transformers(t: str) -> Iterator[Case]:
    def heads(rows: Sequence[float]) -> Array:
        """Returns one head of one sequence, in which each row repeats a number."""
        return tensor(t, [[[[value] * 32 for value in rows]]])

    q, k, v = heads([1, 1]), heads([0, 0, nan]), heads([2, 4, 8])
    yield near("attention/hidden-key", [q, k, v, bools([[True, True, False], [False] * 3])], heads([3, 0]))
    yield near("attention/causal-key", [q, k, v], heads([3, nan]), causal=True)
    yield near(
        "attention/more-queries", [heads([1, 1, 1]), heads([0, 0]), heads([2, 4])], heads([0, 2, 3]), causal=True
    )
    yield near("attention/float-mask", [q, q, heads([2, 4]), tensor(t, [[-inf, 0], [-inf, -inf]])], heads([4, 0]))
    yield near("attention/no-keys", [q, empty(t, 1, 1, 0, 32), empty(t, 1, 1, 0, 32)], heads([0, 0]))
    yield fails("attention/heads", "shape", [filled(t, 1, 1, 3, 1, 8), *[filled(t, 1, 1, 2, 1, 8)] * 2])
    logits = tensor(t, [[1, 3, 3, 2], [-inf, -inf, -inf, 0]])
    yield exact("sample/greedy", [logits], i64([1, 3]), temperature=0)
    yield exact("sample/top-1", [logits], i64([1, 3]), top_k=1, seed=5)
    yield exact("sample/keeps-one", [logits], i64([1, 3]), top_p=1e-6, seed=5)


def signals() -> Iterator[Case]:
    line, pair = f32([[[1, 2, 3, 4]]]), f32([[[1, 10]]])
    yield exact("conv/correlates", [line, pair], f32([[[21, 32, 43]]]))
    yield exact("conv/dilated", [line, pair, f32([0.5])], f32([[[20.5, 42.5]]]), stride=[2], padding=[1], dilation=[2])
    yield exact("conv_transpose/strided", [pair, f32([[[1, 2, 3]]])], f32([[[1, 2, 13, 20, 30]]]), stride=[2])
    for t in FLOATS:
        x, weights = tensor(t, [[[1, 2, 3]] * 2]), tensor(t, [[[inf, 1, 1]], [[1, 1, -inf]]])
        first, second = [inf, inf, inf, 5, 3], [1, 3, -inf, -inf, -inf]
        summed = tensor(t, [[[inf, inf, nan, -inf, -inf]]])
        yield exact("conv_transpose/infinite-weight", [x, weights], summed)
        yield exact("conv_transpose/infinite-depthwise", [x, weights], tensor(t, [[first, second]]), groups=2)
        padded = tensor(t, [[[nan, inf, inf], [-inf, -inf, nan]]])
        yield exact("conv/infinite-depthwise", [x, weights], padded, groups=2, padding=[1])
    yield exact("conv/no-batch", [empty("f32", 0, 1, 4), pair], empty("f32", 0, 1, 3))
    yield exact(
        "conv/rounds-once", [tensor("bf16", [[[256, 1, 1]]]), filled("bf16", 1, 1, 1, 3)], tensor("bf16", [[[258]]])
    )
    yield fails("conv/channels", "shape", [line, filled("f32", 1, 1, 2, 2)])
    yield fails("conv/long-kernel", "shape", [pair, line])
    yield exact("max_pool/padding-loses", [f32([[[-1, -2, nan, -4]]])], f32([[[-1, nan, -4]]]), kernel=[2], padding=[1])
    yield exact("avg_pool/padding-counts", [line], f32([[[0.5, 2.5, 2]]]), kernel=[2], padding=[1])
    for t in ("c64", "c128"):
        yield near("fft/unscaled", [tensor(t, [1, 2j])], tensor(t, [1 + 2j, 1 - 2j]))
        yield near("ifft/scaled", [tensor(t, [1 + 2j, 1 - 2j])], tensor(t, [1, 2j]))
        yield exact("fft/length-1", [tensor(t, [3 - 1j])], tensor(t, [3 - 1j]))
    yield near("rfft/prime-length", [f32([2, 0, 0, 0, 0])], tensor("c64", [2, 2, 2]))
    yield near("irfft/real-ends", [tensor("c64", [3 + 5j, 1 + 7j])], f32([2, 1]), n=2)
    yield near("group_norm/large-mean", [f32([[[1e6], [1e6 + 2]]])], f32([[[-1], [1]]]), groups=1, eps=0)
    yield near("batch_norm/axis-1", [f32([[3, 8]]), f32([1, 2]), f32([4, 9])], f32([[1, 2]]), eps=0)
    yield near("huber_loss/both-sides", [f32([0.5, 3]), f32([0, 0])], f32((0.125 + 2.5) / 2))
    yield near("kl_div/zero-target", [f32([-inf, -1]), f32([0, 1])], f32(0.5))
    yield near("cross_entropy/large", [f32([[1000, 0], [-inf, 0]]), i64([1, 1])], f32(500))
    yield exact("mse_loss/of-nothing", [empty("f32", 0)] * 2, f32(nan))


def all_cases() -> Iterator[Case]:
    for rules in (dtypes, rounding, casts, faults, shapes, small_arguments, complex_numbers, signals):
        yield from rules()
    for t in FLOATS:
        yield from special_values(t)
        yield from transformers(t)


if __name__ == "__main__":
    print_cases(all_cases())
