"""Prints those node tests of the installed onnx package that are calls of tenon's operators, as cases.

A test is left out where ONNX asks for what the operator does not offer, such as a negative index or reflected padding.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from casefile import TOLERANCES, Array, Attr, Case, array, print_cases

type Values = NDArray[np.generic]
type Call = tuple[str, Sequence[Values | None], dict[str, Attr]]

DTYPES = {
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"u{bits}" for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"f{bits}" for bits in (16, 32, 64)},
    "bool": "bool",
    "bfloat16": "bf16",
    "float8_e4m3fn": "f8e4m3",
    "float8_e5m2": "f8e5m2",
}


class NoCounterpartError(Exception):
    """The test is no call of one of tenon's operators."""


def need(condition: object) -> None:
    if not condition:
        raise NoCounterpartError


@dataclass
class Node:
    kind: str
    inputs: list[Values | None]
    outputs: list[Values]
    # A translation takes the attributes that it understands, and must leave none.
    attrs: dict[str, Attr]

    def take[T: Attr](self, name: str, default: T) -> T:
        return cast(T, self.attrs.pop(name, default))

    def input(self, index: int) -> Values:
        value = self.inputs[index]
        assert value is not None
        return value

    def numbers(self, index: int) -> list[int]:
        """Returns an input that tenon takes as an attribute. It is empty if it is absent."""
        value = self.inputs[index] if index < len(self.inputs) else None
        return [] if value is None else cast(list[int], value.ravel().tolist())

    def indices(self, index: int) -> Values:
        need(min(self.numbers(index), default=0) >= 0)
        return self.input(index)


type Translation = Callable[[Node], Call]


def plain(op: str, arity: int, **defaults: Attr) -> Translation:
    def translate(node: Node) -> Call:
        need(len(node.inputs) == arity and len({node.input(i).dtype for i in range(op == "where", arity)}) == 1)
        return op, node.inputs, {name: node.take(name, default) for name, default in defaults.items()}

    return translate


def reduction(op: str, **attrs: Attr) -> Translation:
    def translate(node: Node) -> Call:
        axes = node.numbers(1)
        need(not node.take("noop_with_empty_axes", 0) or axes)
        need(op not in ("max", "min") or node.input(0).size)
        over: dict[str, Attr] = {"axes": axes} if axes else {}
        return op, node.inputs[:1], {**attrs, **over, "keepdims": bool(node.take("keepdims", 1))}

    return translate


def extreme_index(node: Node) -> Call:
    need(not node.take("select_last_index", 0))
    return node.kind.lower(), node.inputs, {"axis": node.take("axis", 0), "keepdims": bool(node.take("keepdims", 1))}


def scan(node: Node) -> Call:
    if node.input(0).dtype.kind == "i":
        node.outputs = [node.outputs[0].astype(np.int64)]
    return node.kind.lower(), node.inputs[:1], {"axis": node.numbers(1)[0]}


def convert(node: Node) -> Call:
    need(node.take("saturate", 1) and node.outputs[0].dtype.name in DTYPES)
    node.take("to", 0)
    return "cast", node.inputs[:1], {"to": DTYPES[node.outputs[0].dtype.name]}


def clip(node: Node) -> Call:
    bounds = {"min": node.numbers(1), "max": node.numbers(2)}
    return "clamp", node.inputs[:1], {name: values[0] for name, values in bounds.items() if values}


def gemm(node: Node) -> Call:
    transposes = {f"trans_{side.lower()}": bool(node.take(f"trans{side}", 0)) for side in "AB"}
    beta = node.take("beta", 1.0) if len(node.inputs) > 2 else 0
    return "gemm", node.inputs, {"alpha": node.take("alpha", 1.0), "beta": beta, **transposes}


def norm(op: str) -> Translation:
    def translate(node: Node) -> Call:
        need(node.take("axis", -1) in (-1, node.input(0).ndim - 1))
        node.outputs = node.outputs[:1]
        groups: dict[str, Attr] = (
            {"groups": node.take("num_groups", node.input(0).shape[1])} if op == "group_norm" else {}
        )
        order = (0, 3, 4, 1, 2) if op == "batch_norm" else range(len(node.inputs))
        return op, [node.inputs[i] for i in order], {"eps": node.take("epsilon", 1e-5), **groups}

    return translate


def window(op: str) -> Translation:
    def translate(node: Node) -> Call:
        rank = node.input(0).ndim - 2
        kernel, pads = node.take("kernel_shape", [1]), node.take("pads", [0] * 2 * rank)
        need(pads[:rank] == pads[rank:] and len(node.outputs) == 1)
        attrs: dict[str, Attr] = {"stride": node.take("strides", [1] * rank), "padding": pads[:rank]}
        if op.startswith("conv"):
            return (
                op,
                node.inputs,
                {**attrs, "dilation": node.take("dilations", [1] * rank), "groups": node.take("group", 1)},
            )
        need(op == "max_pool" or node.take("count_include_pad", 0) or not any(pads))
        return op, node.inputs, {**attrs, "kernel": kernel}

    return translate


def cut(node: Node) -> Call:
    starts, stops, axes, steps = (node.numbers(i) for i in range(1, 5))
    need(len(starts) == 1 and starts[0] >= 0 and min(steps, default=1) > 0)
    length = node.input(0).shape[axes[0]]
    start, stop, _ = slice(starts[0], stops[0]).indices(length)
    return "slice", node.inputs[:1], {"axis": axes[0], "start": start, "stop": stop}


def split(node: Node) -> Call:
    axis = node.take("axis", 0)
    node.take("num_outputs", 0)
    return "split", node.inputs[:1], {"axis": axis, "sizes": [part.shape[axis] for part in node.outputs]}


def pad(node: Node) -> Call:
    need(node.take("mode", "constant") == "constant" and not node.numbers(3))
    pads, rank = node.numbers(1), node.input(0).ndim
    return "pad", node.inputs[:1], {"before": pads[:rank], "after": pads[rank:], "value": sum(node.numbers(2))}


def reshape(node: Node) -> Call:
    node.attrs.clear()
    return "reshape", node.inputs[:1], {"shape": node.outputs[0].shape}


def top_k(node: Node) -> Call:
    need(node.take("sorted", 1))
    largest = bool(node.take("largest", 1))
    return "topk", node.inputs[:1], {"k": node.numbers(1)[0], "axis": node.take("axis", -1), "largest": largest}


def attention(node: Node) -> Call:
    q, k = node.input(0), node.input(1)
    causal = bool(node.take("is_causal", 0))
    need(q.ndim == 4 and len(node.inputs) <= 4 and len(node.outputs) == 1 and (not causal or q.shape[2] == k.shape[2]))
    return "attention", node.inputs, {"causal": causal, "scale": node.take("scale", q.shape[-1] ** -0.5)}


def cross_entropy(node: Node) -> Call:
    need(node.take("reduction", "mean") == "mean" and len(node.inputs) == 2 and node.input(0).ndim == 2)
    node.outputs = node.outputs[:1]
    return "cross_entropy", node.inputs, {}


UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor IsInf IsNaN Log Mish Neg Not Reciprocal Relu
    Round Selu Sigmoid Sign Sin Sinh Softplus Sqrt Tan Tanh"""
BINARY = {
    **{kind: kind.lower() for kind in ("Add", "And", "Div", "MatMul", "Mul", "Or", "Pow", "Sub", "Xor")},
    **{f"Bitwise{kind}": kind.lower() for kind in ("And", "Or", "Xor")},
    **{"Equal": "eq", "Greater": "gt", "GreaterOrEqual": "ge", "Less": "lt", "LessOrEqual": "le"},
    **{"Max": "maximum", "Min": "minimum", "Sum": "add"},
}
TRANSLATIONS: dict[str, Translation] = {
    **{kind: plain(kind.lower(), 1) for kind in UNARY.split()},
    **{kind: plain(op, 2) for kind, op in BINARY.items()},
    **{f"Reduce{kind}": reduction(kind.lower()) for kind in ("LogSumExp", "Max", "Mean", "Min", "Prod", "Sum")},
    **dict.fromkeys(("ArgMax", "ArgMin"), extreme_index),
    **dict.fromkeys(("CumProd", "CumSum"), scan),
    **dict.fromkeys(("Cast", "CastLike"), convert),
    **dict.fromkeys(("Flatten", "Reshape", "Squeeze", "Unsqueeze"), reshape),
    **dict.fromkeys(("GroupNormalization", "InstanceNormalization"), norm("group_norm")),
    "Attention": attention,
    "AveragePool": window("avg_pool"),
    "BatchNormalization": norm("batch_norm"),
    "BitShift": lambda node: ("shl" if node.take("direction", "") == "LEFT" else "shr", node.inputs, {}),
    "BitwiseNot": plain("not", 1),
    "Clip": clip,
    "Concat": lambda node: ("concat", node.inputs, {"axis": node.take("axis", 0)}),
    "Conv": window("conv"),
    "ConvTranspose": window("conv_transpose"),
    "Elu": plain("elu", 1, alpha=1),
    "Expand": lambda node: ("broadcast_to", node.inputs[:1], {"shape": node.outputs[0].shape}),
    "Gather": lambda node: ("gather", [node.input(0), node.indices(1)], {"axis": node.take("axis", 0)}),
    "GatherElements": lambda node: (
        "take_along_axis",
        [node.input(0), node.indices(1)],
        {"axis": node.take("axis", 0)},
    ),
    "Gelu": plain("gelu", 1, approximate="none"),
    "Gemm": gemm,
    "HardSigmoid": plain("hard_sigmoid", 1, alpha=0.2, beta=0.5),
    "HardSwish": plain("hard_swish", 1),
    "LayerNormalization": norm("layer_norm"),
    "LeakyRelu": plain("leaky_relu", 1, alpha=0.01),
    "LogSoftmax": plain("log_softmax", 1, axis=-1),
    "LpNormalization": plain("normalize", 1, axis=-1, p=2),
    "MaxPool": window("max_pool"),
    "Mod": lambda node: ("rem" if node.take("fmod", 0) else "mod", node.inputs, {}),
    "Pad": pad,
    "RMSNormalization": norm("rms_norm"),
    "ReduceL1": reduction("norm", p=1),
    "ReduceL2": reduction("norm", p=2),
    "Slice": cut,
    "Softmax": plain("softmax", 1, axis=-1),
    "SoftmaxCrossEntropyLoss": cross_entropy,
    "Split": split,
    "Tile": lambda node: ("repeat", node.inputs[:1], {"reps": node.numbers(1)}),
    "TopK": top_k,
    "Transpose": lambda node: (
        "transpose",
        node.inputs,
        {"perm": node.take("perm", [*range(node.input(0).ndim)][::-1])},
    ),
    "Trilu": lambda node: (
        "triu" if node.take("upper", 1) else "tril",
        node.inputs[:1],
        {"diagonal": sum(node.numbers(1))},
    ),
    "Where": plain("where", 3),
}


def load(folder: Path) -> Node:
    graph = onnx.load(folder / "model.onnx").graph
    need(len(graph.node) == 1 and graph.node[0].op_type in TRANSLATIONS)
    node = graph.node[0]
    inputs, outputs = (
        [numpy_helper.to_array(onnx.load_tensor(path)) for path in sorted(folder.glob(f"test_data_set_0/{kind}_*.pb"))]
        for kind in ("input", "output")
    )
    named = dict(zip((value.name for value in graph.input), inputs, strict=True))
    attrs = {attr.name: attr.s.decode() or onnx.helper.get_attribute_value(attr) for attr in node.attribute}
    return Node(node.op_type, [named.get(name) for name in node.input], outputs, attrs)


def spelled(values: Values) -> Array:
    need(values.dtype.name in DTYPES)
    return array(DTYPES[values.dtype.name], values.ravel().tolist(), values.shape)


def translated(folder: Path) -> Case:
    node = load(folder)
    op, inputs, attrs = TRANSLATIONS[node.kind](node)
    need(not node.attrs)
    want = [spelled(output) for output in node.outputs]
    case: Case = {
        "name": f"{op}/onnx/{folder.name.removeprefix('test_')}",
        "op": op,
        "attrs": attrs,
        "inputs": [x if x is None else spelled(x) for x in inputs],
        "want": want,
    }
    if op != "cast" and want[0]["dtype"] in TOLERANCES:
        # ONNX computed these in the operands' own precision, and compares them with an rtol of 1e-3.
        case["rtol"], case["atol"] = max(1e-4, TOLERANCES[want[0]["dtype"]]), 1e-6
    return case


def all_cases() -> Iterator[Case]:
    folders = sorted((Path(onnx.__file__).parent / "backend/test/data/node").iterdir())
    left_out = 0
    for folder in folders:
        try:
            yield translated(folder)
        except NoCounterpartError:
            left_out += 1
    print(f"onnx {onnx.__version__}: {len(folders) - left_out} of {len(folders)} node tests apply", file=sys.stderr)


if __name__ == "__main__":
    print_cases(all_cases())
