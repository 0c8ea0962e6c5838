"""Draws rows that compare.py saved as an SVG chart: python chart.py --title H100 nvidia-memory.jsonl > chart.svg

A bar is the floor over the time taken, so a full bar runs at the speed of memory.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.sax.saxutils import escape

from compare import Row

SERIES = (("tenon", "#0072b2"), ("PyTorch eager", "#d55e00"), ("torch.compile", "#e6b800"))
LABEL_WIDTH, FULL_BAR, WIDTH = 250, 440, 780
TOP, BAR_HEIGHT, ROW_HEIGHT = 70, 6, 25
LONGEST_SHARE = 1.15  # reading alone is a little faster than a copy


def text(x: float, y: float, words: str, anchor: str = "start", weight: str = "normal") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" font-weight="{weight}">{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, color: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width:.1f}" height="{height}" fill="{color}"/>'


def chart(title: str, rows: Sequence[Row]) -> Iterator[str]:
    bottom = TOP + ROW_HEIGHT * len(rows)
    size = f'width="{WIDTH}" height="{bottom + 28}"'
    yield f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    yield box(0, 0, WIDTH, bottom + 28, "white")
    yield text(WIDTH / 2, 24, f"{title}: share of memory bandwidth reached (longer is faster)", "middle", "bold")
    for place, (name, color) in enumerate(SERIES):
        yield box(LABEL_WIDTH + 130 * place, 40, 12, 12, color)
        yield text(LABEL_WIDTH + 130 * place + 18, 50, name)
    for share in (0, 0.25, 0.5, 0.75, 1):
        yield box(LABEL_WIDTH + FULL_BAR * share, TOP - 6, 1, bottom - TOP + 6, "#cccccc")
        yield text(LABEL_WIDTH + FULL_BAR * share, bottom + 16, f"{share:.0%}", "middle")
    for number, row in enumerate(rows):
        y = TOP + ROW_HEIGHT * number
        yield text(LABEL_WIDTH - 8, y + 13, row["name"], "end")
        for place, micros in enumerate((row["micros"], row["eager"], row["compile"])):
            if micros is not None:
                length = FULL_BAR * min(row["floor_micros"] / micros, LONGEST_SHARE)
                yield box(LABEL_WIDTH, y + BAR_HEIGHT * place, length, BAR_HEIGHT, SERIES[place][1])
    yield "</svg>"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--title", required=True, help="the hardware")
    parser.add_argument("rows", type=Path)
    args = parser.parse_args()
    print(*chart(args.title, [json.loads(line) for line in args.rows.read_text().splitlines()]), sep="\n")


if __name__ == "__main__":
    main()
