"""tenon's operators as a PyTorch user would write them, under the names and attributes of case files."""

import math
from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

type Outputs = Tensor | Sequence[Tensor]
type Axes = Sequence[int] | None

DTYPES = {
    "bool": torch.bool,
    "u8": torch.uint8,
    "i32": torch.int32,
    "i64": torch.int64,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "c64": torch.complex64,
    "c128": torch.complex128,
}

# tenon's default for the norms.
EPS = 1e-5


def as_tuple(outputs: Outputs) -> tuple[Tensor, ...]:
    return (outputs,) if isinstance(outputs, Tensor) else tuple(outputs)


def reduction(reduce: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def apply(x: Tensor, axes: Axes = None, keepdims: bool = False, **attrs: float) -> Tensor:
        return reduce(x, dim=tuple(range(x.dim()) if axes is None else axes), keepdim=keepdims, **attrs)

    return apply


def product(x: Tensor, dim: Sequence[int], keepdim: bool) -> Tensor:
    for axis in dim:
        x = x.prod(axis, keepdim=True)
    return x if keepdim else x.squeeze(tuple(dim))


def scaled(x: Tensor, scale: float) -> Tensor:
    """Spares the pass over memory that a scale of 1 would cost."""
    return x if scale == 1 else x * scale


def causal_mask(rows: int, columns: int, device: torch.device) -> Tensor:
    return torch.ones(rows, columns, dtype=torch.bool, device=device).tril(columns - rows)


def causal_softmax(x: Tensor, scale: float = 1) -> Tensor:
    return scaled(x, scale).masked_fill(~causal_mask(x.shape[-2], x.shape[-1], x.device), -math.inf).softmax(-1)


def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor, *, eps: float = EPS) -> Outputs:
    total = x + residual
    return total, F.rms_norm(total, weight.shape, weight, eps)


def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float = 1,
    beta: float = 0,
    trans_a: bool = False,
    trans_b: bool = False,
) -> Tensor:
    result = scaled((a.mT if trans_a else a) @ (b.mT if trans_b else b), alpha)
    return result if c is None else result + beta * c


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None, activation: str | None = None) -> Outputs:
    y = F.linear(x, weight, bias)
    return OPERATORS[activation](y) if activation else y


def hadamard(x: Tensor) -> Tensor:
    matrix = x.new_ones(1, 1)
    while len(matrix) < x.shape[-1]:
        matrix = torch.kron(x.new_tensor([[1, 1], [1, -1]]) / math.sqrt(2), matrix)
    return x @ matrix


def pad(x: Tensor, before: Sequence[int], after: Sequence[int], value: float = 0) -> Tensor:
    return F.pad(x, [side for axis in reversed(range(x.dim())) for side in (before[axis], after[axis])], value=value)


def gather(x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
    axis %= x.dim()
    return x.index_select(axis, indices.flatten()).reshape(x.shape[:axis] + indices.shape + x.shape[axis + 1 :])


def rope(x: Tensor, cos: Tensor, sin: Tensor, interleaved: bool = False) -> Tensor:
    half, cos, sin = cos.shape[-1], cos[:, None], sin[:, None]
    turning, still = x[..., : 2 * half], x[..., 2 * half :]
    a, b = (turning[..., 0::2], turning[..., 1::2]) if interleaved else turning.chunk(2, -1)
    parts = [a * cos - b * sin, b * cos + a * sin]
    if interleaved:
        parts = [torch.stack(parts, -1).flatten(-2)]
    return torch.cat([*parts, still] if still.numel() else parts, -1)


def attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None, causal: bool = False, scale: float | None = None
) -> Tensor:
    # PyTorch aligns its causal mask with the first key, and takes no other mask beside it.
    if causal and (mask is not None or q.shape[2] != k.shape[2]):
        keep = causal_mask(q.shape[2], k.shape[2], q.device)
        hidden = False if mask is None or mask.dtype == torch.bool else -math.inf
        mask, causal = keep if mask is None else torch.where(keep, mask, hidden), False
    grouped = q.shape[1] != k.shape[1]
    return F.scaled_dot_product_attention(q, k, v, mask, is_causal=causal, scale=scale, enable_gqa=grouped)


def sample(logits: Tensor, temperature: float = 1, top_k: int = 0, top_p: float = 1, **_: int) -> Tensor:
    if temperature == 0:
        return logits.argmax(-1)
    if top_k:
        kept, order = logits.topk(top_k)
        p = scaled(kept, 1 / temperature).softmax(-1)
    else:
        p, order = scaled(logits, 1 / temperature).softmax(-1).sort(-1, descending=True)
    p = p.masked_fill(p.cumsum(-1) - p > top_p, 0)
    return order.gather(-1, (p / torch.empty_like(p).exponential_()).argmax(-1, keepdim=True))


def spatial(name: str) -> Callable[..., Outputs]:
    """Picks the function for the number of spatial axes, as conv2d for conv."""
    return lambda x, *inputs, **attrs: getattr(F, f"{name}{x.dim() - 2}d")(x, *inputs, **attrs)


def pooling(name: str) -> Callable[..., Outputs]:
    return lambda x, kernel, **attrs: spatial(name)(x, kernel, **attrs)


SAME_IN_TORCH = """neg abs sign square floor ceil round trunc reciprocal exp exp2 expm1 log log2 log10 log1p sqrt rsqrt
    erf sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh real isnan isinf relu sigmoid selu add sub mul
    div pow maximum minimum atan2 eq ne lt le gt ge where clamp matmul reshape tril triu complex"""

OPERATORS: dict[str, Callable[..., Outputs]] = {
    **{name: getattr(torch, name) for name in SAME_IN_TORCH.split()},
    **{name: getattr(F, name) for name in ("silu", "softplus", "mish", "gelu", "elu", "mse_loss", "huber_loss")},
    **{name: getattr(torch.fft, name) for name in ("fft", "ifft", "rfft", "irfft")},
    **{name: reduction(getattr(torch, name)) for name in ("sum", "mean", "any", "all", "logsumexp")},
    **{name: getattr(torch, f"bitwise_{name}") for name in ("and", "or", "xor", "not")},
    **{name: spatial(name) for name in ("conv", "conv_transpose")},
    **{name: pooling(name) for name in ("max_pool", "avg_pool")},
    **{f.__name__: f for f in (causal_softmax, add_rms_norm, gemm, linear, hadamard, pad, gather, rope, attention)},
    "sample": sample,
    "shl": torch.bitwise_left_shift,
    "shr": torch.bitwise_right_shift,
    "imag": lambda x: x.imag if x.is_complex() else torch.zeros_like(x),
    "conj": torch.conj_physical,
    "hard_swish": F.hardswish,
    "leaky_relu": lambda x, alpha=0.01: F.leaky_relu(x, alpha),
    "hard_sigmoid": lambda x, alpha=1 / 6, beta=0.5: (alpha * x + beta).clamp(0, 1),
    "rem": torch.fmod,
    "mod": torch.remainder,
    "add_scalar": lambda x, value: x + value,
    "sub_scalar": lambda x, value: x - value,
    "mul_scalar": lambda x, value: x * value,
    "div_scalar": lambda x, value: x / value,
    "pow_scalar": lambda x, value: x**value,
    "cast": lambda x, to: x.to(DTYPES[to]),
    "swiglu": lambda x, gate: x * F.silu(gate),
    "geglu": lambda x, gate: x * F.gelu(gate),
    "prod": reduction(product),
    "max": reduction(torch.amax),
    "min": reduction(torch.amin),
    "var": reduction(lambda x, correction=0, **over: x.var(correction=correction, **over)),
    "norm": reduction(lambda x, p=2, **over: torch.linalg.vector_norm(x, p, **over)),
    "argmax": lambda x, axis=-1, keepdims=False: x.argmax(axis, keepdims),
    "argmin": lambda x, axis=-1, keepdims=False: x.argmin(axis, keepdims),
    "cumsum": lambda x, axis=-1: x.cumsum(axis),
    "cumprod": lambda x, axis=-1: x.cumprod(axis),
    "topk": lambda x, k, axis=-1, largest=True: tuple(x.topk(k, axis, largest)),
    "sort": lambda x, axis=-1, descending=False: tuple(x.sort(dim=axis, descending=descending, stable=True)),
    "softmax": lambda x, axis=-1, scale=1: scaled(x, scale).softmax(axis),
    "log_softmax": lambda x, axis=-1: x.log_softmax(axis),
    "softmax_matmul": lambda scores, v, scale=1: scaled(scores, scale).softmax(-1) @ v,
    "rms_norm": lambda x, weight=None, *, eps=EPS: F.rms_norm(x, x.shape[-1:], weight, eps),
    "layer_norm": lambda x, weight=None, bias=None, *, eps=EPS: F.layer_norm(x, x.shape[-1:], weight, bias, eps),
    "group_norm": lambda x, weight=None, bias=None, *, groups, eps=EPS: F.group_norm(x, groups, weight, bias, eps),
    "batch_norm": F.batch_norm,
    "normalize": lambda x, p=2, axis=-1, eps=1e-12: F.normalize(x, p, axis, eps),
    "cosine_similarity": lambda a, b: F.normalize(a) @ F.normalize(b).T,
    "transpose": lambda x, perm=None: x.permute(perm or tuple(reversed(range(x.dim())))),
    "broadcast_to": lambda x, shape: x.broadcast_to(shape),
    "flip": lambda x, axes: x.flip(axes),
    "slice": lambda x, axis, start, stop, step=1: x.movedim(axis, 0)[start:stop:step].movedim(0, axis),
    "split": lambda x, axis, sizes: x.split(sizes, axis),
    "copy": lambda x: x.clone(memory_format=torch.contiguous_format),
    "concat": lambda *xs, axis: torch.cat(xs, axis),
    "repeat": lambda x, reps: x.tile(reps),
    "repeat_interleave": lambda x, axis, repeats: x.repeat_interleave(repeats, axis),
    "take_along_axis": lambda x, indices, axis: x.take_along_dim(indices.long(), axis),
    "scatter_add": lambda x, indices, updates, axis=0: x.index_add(axis, indices, updates),
    "one_hot": lambda indices, depth, dtype="f32": F.one_hot(indices.long(), depth).to(DTYPES[dtype]),
    "hinge_loss": lambda x, y: (1 - x * y).clamp(min=0).mean(),
    "kl_div": lambda log_p, q: F.kl_div(log_p, q, reduction="none").mean(),
    "cross_entropy": lambda logits, labels: F.cross_entropy(logits, labels.long()),
    "triplet_loss": lambda a, p, n, margin=1: F.triplet_margin_loss(a, p, n, margin=margin, eps=0),
}
