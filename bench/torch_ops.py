"""Times PyTorch, eager and compiled, on workload files, by the method of `tenon bench`.

Uses the GPU if there is one. Prints a JSON line for each workload, in microseconds a call.
It passes over those that PyTorch has no counterpart for, such as quantized and paged ones.
"""

import argparse
import functools
import json
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypedDict

import torch
from torch import Tensor

from casefile import Array, Case, read_cases
from torch_operators import DTYPES, OPERATORS, Outputs, as_tuple

GPU = torch.cuda.is_available()
DEVICE = "cuda" if GPU else "cpu"
ROTATED_BYTES = 256 << 20
MOST_COPIES = 64
BATCH_MS = 30
BATCHES = 5


class Timing(TypedDict):
    name: str
    floor_micros: float
    eager: float
    compile: float | None


def draw(spec: Array) -> Tensor:
    shape, dtype = spec["shape"], DTYPES[spec["dtype"]]
    if "range" in spec:
        low, high = spec["range"]
        return torch.empty(shape, device=DEVICE).uniform_(low, high).to(dtype)
    if not (dtype.is_floating_point or dtype.is_complex):
        return torch.randn(shape, device=DEVICE).abs().floor().to(dtype)
    if "strides" not in spec:
        return torch.randn(shape, dtype=dtype, device=DEVICE)
    strides, offset = spec["strides"], spec.get("offset", 0)
    span = offset + 1 + sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
    return torch.randn(span, dtype=dtype, device=DEVICE).as_strided(shape, strides, offset)


def total_bytes(tensors: Sequence[Tensor]) -> int:
    return sum(tensor.nbytes for tensor in tensors)


def micros(call: Callable[..., Outputs], copies: Sequence[Sequence[Tensor]], batch_ms: int = BATCH_MS) -> float:
    def batch(calls: int) -> float:
        start = time.perf_counter()
        for i in range(calls):
            call(*copies[i % len(copies)])
        if GPU:
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / calls

    batch(2)
    calls = max(2, int(batch_ms / 1000 / batch(2)))
    return round(1e6 * statistics.median(batch(calls) for _ in range(BATCHES)), 2)


def compiled_micros(call: Callable[..., Outputs], copies: Sequence[Sequence[Tensor]], batch_ms: int) -> float | None:
    """Returns None where torch.compile fails on the workload."""
    torch.compiler.reset()
    try:
        return micros(torch.compile(lambda *inputs: call(*inputs), dynamic=False), copies, batch_ms)
    except torch._dynamo.exc.TorchDynamoException:
        return None


def copy_rate() -> float:
    """Returns the bytes that a large copy reads and writes in a microsecond."""
    source, target = (draw({"shape": [1 << 27], "dtype": "f32"}) for _ in range(2))
    return 2 * source.nbytes / micros(target.copy_, [[source]])


def has_counterpart(workload: Case) -> bool:
    """An input that follows an absent one, as attention's lengths do, has no place in PyTorch's call."""
    present = [spec is not None for spec in workload["inputs"]]
    return workload["op"] in OPERATORS and present == sorted(present, reverse=True)


def measure(workloads: Sequence[Case], *, eager_only: bool, batch_ms: int) -> Iterator[Timing]:
    rate = copy_rate()
    for workload in filter(has_counterpart, workloads):
        call = functools.partial(OPERATORS[workload["op"]], **workload.get("attrs", {}))
        specs = [spec for spec in workload["inputs"] if spec]
        copies = [[draw(spec) for spec in specs]]
        read = total_bytes(copies[0])
        while len(copies) < MOST_COPIES and len(copies) * read < ROTATED_BYTES:
            copies.append([draw(spec) for spec in specs])
        written = total_bytes(as_tuple(call(*copies[0])))
        yield {
            "name": workload["name"],
            "floor_micros": round((read + written) / rate, 2),
            "eager": micros(call, copies, batch_ms),
            "compile": None if eager_only else compiled_micros(call, copies, batch_ms),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--eager", action="store_true", help="leave torch.compile out")
    parser.add_argument("--batch", type=int, default=BATCH_MS, metavar="MS", help="how long each batch of calls lasts")
    parser.add_argument("files", nargs="+", type=Path)
    args = parser.parse_args()
    with torch.inference_mode():
        for timing in measure(read_cases(args.files), eager_only=args.eager, batch_ms=args.batch):
            print(json.dumps(timing), flush=True)


if __name__ == "__main__":
    main()
