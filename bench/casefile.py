"""Reads and writes case files, whose format is described in docs/conformance.md."""

import json
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NotRequired, TypedDict

type Attr = bool | int | float | str | Sequence[int]
type Number = bool | int | float | complex
type Spelled = bool | int | float | str | list[Spelled]


class Array(TypedDict):
    dtype: str
    shape: list[int]
    strides: NotRequired[list[int]]
    offset: NotRequired[int]
    data: NotRequired[list[Spelled]]
    range: NotRequired[list[float]]


class Case(TypedDict):
    name: str
    op: str
    attrs: NotRequired[dict[str, Attr]]
    inputs: Sequence[Array | None]
    want: NotRequired[Sequence[Array]]
    error: NotRequired[str]
    rtol: NotRequired[float]
    atol: NotRequired[float]


# A few units in the last place of each dtype that is not compared exactly.
TOLERANCES = {"f16": 2**-9, "bf16": 2**-6, "f32": 1e-5, "c64": 1e-5, "f64": 1e-12, "c128": 1e-12}


def spell(value: Number) -> Spelled:
    if isinstance(value, complex):
        return [spell(value.real), spell(value.imag)]
    return value if math.isfinite(value) else str(value)


def array(dtype: str, values: Iterable[Number], shape: Sequence[int] | None = None) -> Array:
    """Returns a row-major array, which is a vector unless it is given a shape."""
    data = [spell(complex(value) if dtype.startswith("c") else value) for value in values]
    return {"dtype": dtype, "shape": [len(data)] if shape is None else list(shape), "data": data}


def read_cases(paths: Iterable[Path]) -> list[Case]:
    return [json.loads(line) for path in paths for line in path.read_text().splitlines() if line.strip()]


def print_cases(cases: Iterable[Case]) -> None:
    for case in cases:
        print(json.dumps(case, separators=(",", ":"), allow_nan=False))
