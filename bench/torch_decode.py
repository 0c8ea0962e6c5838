"""Times greedy decoding at batch 1 of Llama-shaped models with random bf16 weights, on a CUDA GPU.

The model has fused projections, and runs under torch.compile in one CUDA graph: PyTorch at its fastest.
It is the peer of `examples/llama --model random:NAME`.
"""

import argparse
import time
from typing import NamedTuple

import torch
import torch._inductor.config
import torch.nn.functional as F
from torch import Tensor

PROMPT_TOKENS = 32
NEW_TOKENS = 128
SPAN = PROMPT_TOKENS + NEW_TOKENS


class Shape(NamedTuple):
    layers: int
    hidden: int
    feed_forward: int
    heads: int
    kv_heads: int
    vocabulary: int

    @property
    def head_size(self) -> int:
        return self.hidden // self.heads


SHAPES = {
    "135m": Shape(30, 576, 1536, 9, 3, 49152),
    "1b": Shape(16, 2048, 8192, 32, 8, 128256),
    "8b": Shape(32, 4096, 14336, 32, 8, 128256),
}


class Layer(NamedTuple):
    attention_norm: Tensor
    qkv: Tensor
    out: Tensor
    feed_forward_norm: Tensor
    gate_up: Tensor
    down: Tensor
    keys: Tensor
    values: Tensor


def weight(*shape: int) -> Tensor:
    return torch.randn(*shape, device="cuda", dtype=torch.bfloat16) * 0.02


def random_layer(s: Shape) -> Layer:
    return Layer(
        attention_norm=weight(s.hidden),
        qkv=weight((s.heads + 2 * s.kv_heads) * s.head_size, s.hidden),
        out=weight(s.hidden, s.hidden),
        feed_forward_norm=weight(s.hidden),
        gate_up=weight(2 * s.feed_forward, s.hidden),
        down=weight(s.hidden, s.feed_forward),
        keys=weight(1, s.kv_heads, SPAN, s.head_size),
        values=weight(1, s.kv_heads, SPAN, s.head_size),
    )


def rope(x: Tensor, angle: Tensor) -> Tensor:
    a, b = x.chunk(2, -1)
    return torch.cat((a * angle.cos() - b * angle.sin(), b * angle.cos() + a * angle.sin()), -1)


def normed_linear(x: Tensor, norm: Tensor, matrix: Tensor) -> Tensor:
    return F.linear(F.rms_norm(x, norm.shape, norm), matrix)


def tokens_per_second(s: Shape) -> float:
    layers = [random_layer(s) for _ in range(s.layers)]
    table, final_norm, angles = weight(s.vocabulary, s.hidden), weight(s.hidden), weight(SPAN, s.head_size // 2)
    token = torch.zeros(1, dtype=torch.long, device="cuda")
    position = torch.full((1,), PROMPT_TOKENS, device="cuda")

    @torch.compile(fullgraph=True)
    def block(x: Tensor, position: Tensor, layer: Layer) -> Tensor:
        qkv = normed_linear(x, layer.attention_norm, layer.qkv).view(1, -1, 1, s.head_size)
        q, k, v = torch.split(qkv, [s.heads, s.kv_heads, s.kv_heads], 1)
        layer.keys[:, :, position], layer.values[:, :, position] = rope(k, angles[position]), v
        mask = (torch.arange(SPAN, device="cuda") <= position).view(1, 1, 1, SPAN)
        seen = F.scaled_dot_product_attention(
            rope(q, angles[position]), layer.keys, layer.values, mask, enable_gqa=True
        )
        x = x + F.linear(seen.reshape(1, s.hidden), layer.out)
        gate, up = normed_linear(x, layer.feed_forward_norm, layer.gate_up).chunk(2, -1)
        return x + F.linear(F.silu(gate) * up, layer.down)

    @torch.compile(fullgraph=True)
    def head(x: Tensor) -> Tensor:
        return normed_linear(x, final_norm, table).argmax(-1)

    def step() -> None:
        x = table[token]
        for layer in layers:
            x = block(x, position, layer)
        token.copy_(head(x))
        position.add_(1)

    for _ in range(2):
        step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()

    def run() -> float:
        position.fill_(PROMPT_TOKENS)
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(NEW_TOKENS):
            graph.replay()
            token.item()
        return NEW_TOKENS / (time.perf_counter() - start)

    return max(run() for _ in range(3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", choices=SHAPES)
    torch._inductor.config.coordinate_descent_tuning = True
    with torch.no_grad():
        for name in parser.parse_args().models:
            torch.compiler.reset()
            print(f"{name}: {tokens_per_second(SHAPES[name]):.0f} tok/s", flush=True)


if __name__ == "__main__":
    main()
