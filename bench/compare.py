"""Times tenon and PyTorch on the same workloads in one run, and prints them side by side as Markdown.

    python bench/compare.py --backend nvidia bench/workloads/memory.jsonl

PyTorch uses the GPU if it finds one, so name the backend that matches.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import TypedDict

HERE = Path(__file__).parent
COLUMNS = ("Workload", "floor, µs", "tenon", "eager", "compiled", "of the floor", "vs eager", "vs the better")


class Row(TypedDict):
    """The fields of a line from `tenon bench` and of one from torch_ops.py."""

    name: str
    floor_micros: float
    micros: float
    eager: float
    compile: float | None


def json_lines(command: Sequence[str | Path], environment: dict[str, str]) -> list[Row]:
    output = subprocess.run(command, env=os.environ | environment, check=True, stdout=subprocess.PIPE, text=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def measure(tenon: Sequence[str], backend: str, workloads: Path, *, eager_only: bool, batch_ms: int) -> list[Row]:
    ours = json_lines(
        [*tenon, "bench", "--backend", backend, "--cases", workloads, "--json", f"--batch={batch_ms}ms"], {}
    )
    theirs = json_lines(
        [sys.executable, HERE / "torch_ops.py", *(["--eager"] if eager_only else []), f"--batch={batch_ms}", workloads],
        {"CUDA_VISIBLE_DEVICES": ""} if backend == "cpu" else {},
    )
    by_name = {row["name"]: row for row in ours}
    return [peer | by_name[peer["name"]] for peer in theirs]


def ratios(row: Row) -> tuple[float, float, float]:
    better = min(row["eager"], row["compile"] or row["eager"])
    return row["floor_micros"] / row["micros"], row["eager"] / row["micros"], better / row["micros"]


def table(rows: Sequence[Row]) -> Iterator[Sequence[str]]:
    def ratio_cells(floor: float, eager: float, better: float) -> tuple[str, ...]:
        return f"{floor:.0%}", f"{eager:.2f}x", f"{better:.2f}x"

    yield COLUMNS
    yield "---", *["---:"] * (len(COLUMNS) - 1)
    for row in rows:
        times = row["floor_micros"], row["micros"], row["eager"], row["compile"]
        yield row["name"], *("-" if time is None else f"{time:.1f}" for time in times), *ratio_cells(*ratios(row))
    yield "**Geometric mean**", "", "", "", "", *ratio_cells(*map(geometric_mean, zip(*map(ratios, rows), strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--backend", required=True)
    parser.add_argument("--tenon", help="the tenon executable; by default, this checkout's through `go run`")
    parser.add_argument("--eager", action="store_true", help="leave torch.compile out")
    parser.add_argument("--batch", type=int, default=30, metavar="MS", help="how long each batch of calls lasts")
    parser.add_argument("--save", type=Path, metavar="DIR", help="keep the rows as DIR/BACKEND-FILE, for chart.py")
    parser.add_argument("files", nargs="+", type=Path)
    args = parser.parse_args()
    tenon = [args.tenon] if args.tenon else ["go", "run", "-C", str(HERE.parent), "./cmd/tenon"]
    for workloads in args.files:
        rows = measure(tenon, args.backend, workloads.resolve(), eager_only=args.eager, batch_ms=args.batch)
        if args.save:
            (args.save / f"{args.backend}-{workloads.name}").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        print(f"\n{workloads.name} on {args.backend}\n")
        print(*(f"| {' | '.join(cells)} |" for cells in table(rows)), sep="\n", flush=True)


if __name__ == "__main__":
    main()
