"""Prints random cases for every operator, with results from PyTorch in f64 and from Python's integers.

Each seed gives new shapes, layouts, attributes and values: python fresh_cases.py --seed 7 > fresh.jsonl
"""

import argparse
import itertools
import math
import operator
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from casefile import TOLERANCES, Array, Attr, Case, array, print_cases
from torch_operators import DTYPES, OPERATORS, as_tuple

NAMES = {dtype: name for name, dtype in DTYPES.items()}
FLOATS = ("f16", "bf16", "f32", "f64")
COMPLEXES = ("c64", "c128")


@dataclass
class Call:
    op: str
    inputs: Sequence[Tensor | None]
    attrs: dict[str, Attr]


def call(op: str, *inputs: Tensor | None, **attrs: Attr) -> Call:
    return Call(op, inputs, attrs)


def uniform(dtype: str, shape: Sequence[int], low: float = -3, high: float = 3) -> Tensor:
    values = torch.rand(*shape, 2, dtype=torch.float64) * (high - low) + low
    return (torch.view_as_complex(values) if dtype in COMPLEXES else values[..., 0]).to(DTYPES[dtype])


def indices(shape: Sequence[int], count: int) -> Tensor:
    return torch.randint(count, tuple(shape), dtype=random.choice((torch.int32, torch.int64)))


def lengths(rank: int) -> list[int]:
    return [random.choice((1, 2, 3, 5, 8, 13)) for _ in range(rank)]


def some_axis(rank: int) -> int:
    return random.randrange(-rank, rank)


def coin() -> bool:
    return random.random() < 0.5


def maybe(x: Tensor) -> Tensor | None:
    return x if coin() else None


def elementwise(t: str) -> Iterator[Call]:
    shape = lengths(3)
    x, y, positive = uniform(t, shape), uniform(t, [shape[1], 1]), uniform(t, shape, 0.1, 4)
    anywhere = """neg abs sign square floor ceil round trunc exp exp2 expm1 erf sin cos tan atan sinh cosh tanh asinh
        conj isnan isinf relu sigmoid silu softplus mish selu hard_swish gelu leaky_relu elu hard_sigmoid"""
    yield from (call(op, x) for op in anywhere.split())
    yield from (call(op, positive) for op in ("reciprocal", "log", "log2", "log10", "log1p", "sqrt", "rsqrt"))
    yield from (call(op, uniform(t, shape, -0.95, 0.95)) for op in ("asin", "acos", "atanh"))
    yield call("acosh", uniform(t, shape, 1, 9))
    yield call("gelu", x, approximate="tanh")
    yield from (call(op, x, alpha=0.3) for op in ("leaky_relu", "elu"))
    yield call("hard_sigmoid", x, alpha=0.2, beta=0.4)
    binary = "add sub mul div rem mod maximum minimum atan2 eq ne lt le gt ge swiglu geglu"
    yield from (call(op, x, y) for op in binary.split())
    yield call("pow", positive, y)
    yield from (
        call(f"{op}_scalar", positive, value=random.uniform(-2, 2)) for op in ("add", "sub", "mul", "div", "pow")
    )
    yield from (call("pow_scalar", positive, value=value) for value in (0, 0.5, 2, 3, -1))
    yield call("where", torch.rand(shape[-1]) < 0.5, x, y)
    yield from (call("clamp", x, min=-0.5, max=1.25), call("clamp", x, min=0.5), call("clamp", x, max=-1))


def reductions(t: str) -> Iterator[Call]:
    x = uniform(t, [length + 1 for length in lengths(3)])
    axes = [axis - 3 * coin() for axis in random.sample(range(3), random.randint(1, 2))]
    for op in ("sum", "mean", "max", "min", "logsumexp", "var", "norm"):
        yield from (call(op, x), call(op, x, axes=axes, keepdims=coin()))
    yield from (call(op, x > 2, axes=axes, keepdims=coin()) for op in ("any", "all"))
    yield call("var", x, axes=axes, correction=1)
    yield from (call("norm", x, axes=axes, p=p) for p in (1, 3, 0.5))
    near_one = uniform(t, x.shape, 0.9, 1.1)
    yield from (call("prod", near_one, axes=axes, keepdims=coin()), call("cumprod", near_one, axis=some_axis(3)))
    yield from (call(op, x, axis=some_axis(3), keepdims=coin()) for op in ("argmax", "argmin"))
    yield call("cumsum", x, axis=some_axis(3))
    yield call("sort", x.round(), axis=some_axis(3), descending=coin())
    distinct = torch.randperm(210).reshape(5, 6, 7).to(DTYPES[t])  # PyTorch's topk is not stable
    yield call("topk", distinct, k=random.randint(0, 5), axis=some_axis(3), largest=coin())


def norms(t: str) -> Iterator[Call]:
    batch, rows, length = lengths(3)
    length += rows + 2
    x, weight, bias = uniform(t, [batch, rows, length]), uniform(t, [length]), uniform(t, [length])
    yield call("softmax", x, axis=some_axis(3), scale=random.choice((1, 0.3, -2)))
    yield call("log_softmax", x, axis=some_axis(3))
    yield call("causal_softmax", x, scale=random.choice((1, 0.3, -2)))
    yield call("softmax_matmul", x, uniform(t, [batch, length, 5]), scale=0.5)
    yield call("rms_norm", x, maybe(weight), eps=1e-3)
    yield call("layer_norm", x, maybe(weight), maybe(bias), eps=1e-3)
    yield call("layer_norm", x, *(w.float() if t != "f64" else w for w in (weight, bias)), eps=1e-5)
    yield call("add_rms_norm", x, uniform(t, x.shape), weight, eps=1e-3)
    yield call("normalize", x, p=random.choice((1, 2, 3)), axis=some_axis(3))
    image, (scale, shift, mean) = uniform(t, [batch, 6, rows, 4]), uniform(t, [3, 6])
    yield call("group_norm", image, maybe(scale), maybe(shift), groups=random.choice((1, 2, 3, 6)), eps=1e-3)
    yield call("batch_norm", image, mean, uniform(t, [6], 0.5, 2), maybe(scale), maybe(shift), eps=1e-3)


def products(t: str) -> Iterator[Call]:
    batch, m, k, n = lengths(4)
    for left, right in (([k], [k]), ([k], [batch, k, n]), ([batch, m, k], [k]), ([2, 1, m, k], [batch, k, n])):
        yield call("matmul", uniform(t, left), uniform(t, right))
    if t in COMPLEXES:
        return
    trans_a, trans_b = coin(), coin()
    a, b = uniform(t, [batch, k, m] if trans_a else [batch, m, k]), uniform(t, [n, k] if trans_b else [k, n])
    c = uniform(t, random.choice(([n], [m, 1], [batch, m, n], [])))
    yield call("gemm", a, b, c, alpha=0.7, beta=-1.5, trans_a=trans_a, trans_b=trans_b)
    x, weight = uniform(t, [batch, m, k]), uniform(t, [n, k])
    yield call("linear", x[0, 0], weight, maybe(uniform(t, [n])))
    yield from (call("linear", x, weight, maybe(uniform(t, [n])), activation=f) for f in ("relu", "gelu", "silu"))
    yield call("cosine_similarity", x[0], weight)
    yield call("hadamard", uniform(t, [m, 1 << random.randrange(8)]))


def layouts(t: str) -> Iterator[Call]:
    shape, axis = lengths(3), some_axis(3)
    x, length = uniform(t, shape), shape[axis]
    cut = random.randint(0, length)
    yield from (call("copy", x), call("transpose", x), call("transpose", x, perm=random.sample(range(3), 3)))
    yield call("reshape", x, shape=[shape[2], -1])
    yield call("broadcast_to", x[:, :1], shape=[2, shape[0], 4, shape[2]])
    yield call("flip", x, axes=[0, -1])
    yield call("slice", x, axis=axis, start=cut, stop=length, step=random.randint(1, 3))
    yield call("split", x, axis=axis, sizes=[cut, 0, length - cut])
    yield call("concat", x, x.narrow(axis, 0, cut), -x, axis=axis)
    yield call("repeat", x, reps=[2, 1, 3])
    yield call("repeat_interleave", x, axis=axis, repeats=3)
    yield call("pad", x, before=[1, 0, 2], after=[0, 3, 1], value=-1.5)
    yield from (call(op, x, diagonal=random.randint(-3, 3)) for op in ("tril", "triu"))
    yield call("gather", x, indices(lengths(random.randint(0, 2)), length), axis=axis)
    picks = list(shape)
    picks[axis] = 7
    yield call("take_along_axis", x, indices(picks, length), axis=axis)
    yield call("scatter_add", x, indices([7], length), uniform(t, picks), axis=axis)
    yield call("one_hot", indices(shape[:2], 5), depth=5, dtype=t)


def transformers(t: str) -> Iterator[Call]:
    batch, queries, extra = random.randint(1, 2), *lengths(2)
    keys, dim, kv_heads = queries + extra, random.choice((8, 20, 32, 64)), random.choice((1, 2, 4))
    angles = uniform("f64", [queries, random.choice((dim // 2, dim // 4))])
    table = DTYPES[t if t == "f64" or coin() else "f32"]
    x = uniform(t, [batch, queries, 3, dim])
    yield from (call("rope", x, angles.cos().to(table), angles.sin().to(table), interleaved=i) for i in (False, True))
    q, (k, v) = uniform(t, [batch, 4, queries, dim], -1, 1), uniform(t, [2, batch, kv_heads, keys, dim], -1, 1)
    keep = torch.rand(batch, 1, queries, keys) < 0.7
    keep[..., 0] = True
    for mask in (None, keep, uniform(t, [queries, keys])):
        yield from (call("attention", q, k, v, mask, scale=0.4), call("attention", q, k, v, mask, causal=True))


def signals(t: str) -> Iterator[Call]:
    for rank in (1, 2, 3):
        stride, dilation, padding = ([random.randint(low, low + 1) for _ in range(rank)] for low in (1, 1, 0))
        kernel, groups = [random.randint(2, 3) for _ in range(rank)], random.choice((1, 2, 4))
        x = uniform(t, [2, 4, *(random.randint(5, 6) for _ in range(rank))], -1, 1)
        window: dict[str, Attr] = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
        yield call("conv", x, uniform(t, [8, 4 // groups, *kernel]), maybe(uniform(t, [8])), **window)
        yield call("conv_transpose", x, uniform(t, [4, 2, *kernel]), maybe(uniform(t, [2 * groups])), **window)
        for op in ("max_pool", "avg_pool"):
            yield from (call(op, x, kernel=kernel), call(op, x, kernel=kernel, stride=stride, padding=padding))
    shape = lengths(2)
    a, b, c = uniform(t, [3, *shape])
    yield from (call("mse_loss", a, b), call("huber_loss", a, b, delta=0.7), call("hinge_loss", a, b.sign()))
    yield call("kl_div", a.log_softmax(-1), b.softmax(-1))
    yield call("cross_entropy", a, indices(shape[:1], shape[1]))
    yield call("triplet_loss", a, b, c, margin=0.5)


def complexes(t: str) -> Iterator[Call]:
    x, y = uniform(t, [2, *lengths(2)])
    unary = ("neg", "abs", "square", "conj", "real", "imag", "exp", "log", "sqrt", "reciprocal", "sum", "cumsum")
    yield from (call(op, x) for op in unary)
    yield from (call(op, x, y) for op in ("add", "sub", "mul", "div"))
    yield from (call("pow_scalar", x, value=value) for value in (2, -1.5))
    for n in (1, 2, 16, random.randint(3, 130)):
        signal = uniform(t, [2, n])
        yield from (call("fft", signal), call("ifft", signal), call("rfft", signal.real))
        yield call("irfft", signal[:, : n // 2 + 1], n=n)


def scattered(x: Tensor) -> Array:
    """Lays x out with its axes in a random order, and some of them padded or reversed."""
    strides, offset, span = [0] * x.dim(), random.randint(0, 3), 1
    for axis in random.sample(range(x.dim()), x.dim()):
        strides[axis] = span * random.choice((1, 1, -1))
        offset += max(x.shape[axis] - 1, 0) * max(-strides[axis], 0)
        span *= x.shape[axis] + random.randint(x.shape[axis] == 0, 1)
    data = [x.new_ones(()).item()] * (span + 3)
    for index, value in zip(itertools.product(*map(range, x.shape)), x.flatten().tolist(), strict=True):
        data[offset + sum(map(operator.mul, index, strides))] = value
    return {**array(NAMES[x.dtype], data, x.shape), "strides": strides, "offset": offset}


def dense(x: Tensor) -> Array:
    return array(NAMES[x.dtype], x.flatten().tolist(), x.shape)


def widened(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float64)) if x.is_floating_point() or x.is_complex() else x


def solved(t: str, problem: Call) -> Case:
    inputs = [x if x is None else widened(x) for x in problem.inputs]
    narrow = {torch.float64: DTYPES[t].to_real(), torch.complex128: DTYPES[t]}
    want = [y.to(narrow.get(y.dtype, y.dtype)) for y in as_tuple(OPERATORS[problem.op](*inputs, **problem.attrs))]
    # Cancellation leaves an error in proportion to the terms, and those are of the order of 1.
    return {
        "name": f"{problem.op}/{t}",
        "op": problem.op,
        "attrs": problem.attrs,
        "inputs": [x if x is None else random.choice((dense, scattered))(x) for x in problem.inputs],
        "want": [dense(y) for y in want],
        "rtol": TOLERANCES[t],
        "atol": TOLERANCES[t] / 2,
    }


def quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def integer_cases(t: str) -> Iterator[Case]:
    """Yields each integer operator on all pairs of some edge values and some random ones."""
    bits = int(t[1:])
    low = -(1 << bits - 1) if t[0] == "i" else 0
    high = low + (1 << bits) - 1
    values = sorted({low, low + 1, max(low, -1), 0, 1, 3, bits - 1, bits, high, random.randint(low, high)})

    def wrap(n: int) -> int:
        return (n - low) % (1 << bits) + low

    def exact(op: str, inputs: Sequence[Sequence[int]], want: Array) -> Case:
        return {"name": f"{op}/{t}", "op": op, "attrs": {}, "inputs": [array(t, x) for x in inputs], "want": [want]}

    unary: dict[str, Callable[[int], int]] = {"neg": operator.neg, "abs": abs, "not": operator.invert}
    unary |= {"square": lambda a: a * a, "sign": lambda a: (a > 0) - (a < 0), "relu": lambda a: max(a, 0)}
    unary |= dict.fromkeys(("floor", "ceil", "round", "trunc", "conj"), int)
    yield from (exact(op, [values], array(t, (wrap(f(a)) for a in values))) for op, f in unary.items())

    def check(op: str, f: Callable[[int, int], int], rights: Sequence[int], gives: str = t) -> Case:
        pairs = list(itertools.product(values, rights))
        results = [bool(f(a, b)) if gives == "bool" else wrap(f(a, b)) for a, b in pairs]
        return exact(op, list(zip(*pairs, strict=True)), array(gives, results))

    divisors, counts = [b for b in values if b], [b for b in values if b >= 0]
    yield from (check(op, getattr(operator, f"__{op}__"), values) for op in ("add", "sub", "mul", "and", "or", "xor"))
    yield from (check(op, getattr(operator, op), values, "bool") for op in ("eq", "ne", "lt", "le", "gt", "ge"))
    yield from (check("maximum", max, values), check("minimum", min, values))
    yield from (check("div", quotient, divisors), check("mod", operator.mod, divisors))
    yield check("rem", lambda a, b: a - b * quotient(a, b), divisors)
    yield check("pow", lambda a, b: pow(a, b, 1 << bits), counts)
    yield check("shl", lambda a, b: a << min(b, bits), counts)
    yield check("shr", lambda a, b: a >> min(b, bits), counts)

    def total(n: int) -> int:
        lowest = -(1 << 63) if low else 0
        return (n - lowest) % (1 << 64) + lowest

    terms, sums = random.sample(divisors, len(divisors)), t[0] + "64"
    yield exact("sum", [terms], array(sums, [total(sum(terms))], []))
    yield exact("prod", [terms], array(sums, [total(math.prod(terms))], []))
    yield exact("cumsum", [terms], array(sums, map(total, itertools.accumulate(terms))))
    yield exact("cumprod", [terms], array(sums, map(total, itertools.accumulate(terms, operator.mul))))
    for op, pick in (("max", max), ("min", min)):
        yield exact(op, [terms], array(t, [pick(terms)], []))
        yield exact(f"arg{op}", [terms], array("i64", [terms.index(pick(terms))], []))


def all_cases() -> Iterator[Case]:
    for t, family in itertools.product(
        FLOATS, (elementwise, reductions, norms, products, layouts, transformers, signals)
    ):
        yield from (solved(t, problem) for problem in family(t))
    for t, family in itertools.product(COMPLEXES, (complexes, products)):
        yield from (solved(t, problem) for problem in family(t))
    for sign, bits in itertools.product("iu", (8, 16, 32, 64)):
        yield from integer_cases(f"{sign}{bits}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    random.seed(seed)
    torch.manual_seed(seed)
    print_cases({**case, "name": f"{case['name']}/{number}"} for number, case in enumerate(all_cases()))


if __name__ == "__main__":
    main()
