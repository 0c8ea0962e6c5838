"""Writes sample.gguf with llama.cpp's Python package. Run it in this folder, after `pip install gguf`.

Each quantized tensor is arbitrary blocks, beside the values that the package decodes from them.
"""

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type
from numpy.typing import NDArray

READ = [Type.Q4_0, Type.Q4_1, Type.Q5_0, Type.Q5_1, Type.Q8_0, Type.Q4_K, Type.Q5_K, Type.Q6_K, Type.MXFP4, Type.NVFP4]
WRITTEN = [*READ[:5], Type.MXFP4]


def arbitrary_rows(rng: np.random.Generator, kind: Type) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """Returns two rows of two blocks, of any bits that decode to moderate numbers."""
    size = gguf.GGML_QUANT_SIZES[kind][1]
    while True:
        blocks = rng.integers(0, 256, (2, 2 * size), np.uint8)
        if kind == Type.NVFP4:
            blocks.reshape(-1, size)[:, :4] %= 0x7F  # its scales are positive numbers
        with np.errstate(all="ignore"):
            values = gguf.dequantize(blocks, kind)
        if np.all(np.abs(values) < 1e6):
            return blocks, values


def main() -> None:
    rng = np.random.default_rng(0)
    writer = gguf.GGUFWriter("sample.gguf", "sample")
    writer.add_custom_alignment(64)
    writer.add_uint8("u8", 200)
    writer.add_int16("i16", -300)
    writer.add_uint64("u64", 2**63)
    writer.add_float32("f32", 0.5)
    writer.add_bool("bool", True)
    writer.add_array("strings", ["a", "", "世界"])
    writer.add_array("nested", [[1, 2], [3]])
    writer.add_tensor("f16", np.arange(6, dtype=np.float16).reshape(2, 3))
    writer.add_tensor("iq4_nl", np.zeros((1, 18), np.uint8), raw_dtype=Type.IQ4_NL)
    for kind in READ:
        blocks, values = arbitrary_rows(rng, kind)
        writer.add_tensor(kind.name.lower(), blocks, raw_dtype=kind)
        writer.add_tensor(f"{kind.name.lower()}.decoded", values)
    source = rng.standard_normal((4, 64), np.float32)
    source[1, :32] = 0
    writer.add_tensor("source", source)
    for kind in WRITTEN:
        writer.add_tensor(f"{kind.name.lower()}.encoded", gguf.quantize(source, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
