"""Times sentence-transformers on the CPU, over the lines of standard input, as examples/embed times itself.

Needs `pip install sentence-transformers`. Loading is left out, and tokenizing is counted.
"""

import sys
import time

from sentence_transformers import SentenceTransformer  # type: ignore[import-not-found, unused-ignore]


def main() -> None:
    texts = sys.stdin.read().splitlines()
    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    model.encode(texts[:32])
    start = time.perf_counter()
    model.encode(texts)
    print(f"{len(texts) / (time.perf_counter() - start):.1f} texts/s")


if __name__ == "__main__":
    main()
