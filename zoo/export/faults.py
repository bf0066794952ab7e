"""The faults that show only on inputs too large to store."""

from pathlib import Path

import numpy as np
import onnx
from layout import Feed


def save(folder: Path, graph: str) -> None:
    onnx.save(onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 23]> {graph}'), folder / "model.onnx")


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def argmax_long_row(folder: Path) -> list[Feed]:
    """The pieces of a long row must round its producer alike, or none holds the maximum."""
    graph = """g (float[B, N] x) => (int64[B, 1] y) <float a = {1.3}, float b = {0.7}> {
        product = Mul(x, a)
        line = Add(product, b)
        y = ArgMax<axis = 1>(line)
    }"""
    save(folder, graph)
    return [{"x": noise(8, 32000)}]


def causal_attention_16k(folder: Path) -> list[Feed]:
    """Memory grows with the tokens, not their square."""
    save(folder, "g (float[1, 1, S, 8] x) => (float[1, 1, S, 8] y) { y = Attention<is_causal = 1>(x, x, x) }")
    return [{"x": noise(1, 1, 16384, 8)}]


def sequence_insert_quadratic(folder: Path) -> list[Feed]:
    """Appending to a sequence takes time for the new item only."""
    graph = """g (float[65536] x, int64 n) => (float[65536] y) <bool yes = {1}, int64 last = {-1}> {
        empty = SequenceEmpty()
        s = Loop(n, yes, empty) <body = b (int64 i, bool c, seq(float[65536]) old) => (bool d, seq(float[65536]) new) {
            d = Identity(c)
            item = Neg(x)
            new = SequenceInsert(old, item)
        }>
        y = SequenceAt(s, last)
    }"""
    save(folder, graph)
    return [{"x": noise(65536), "n": np.array(400)}]


SET = "faults"
EXPORTERS = {export.__name__: export for export in (argmax_long_row, causal_attention_16k, sequence_insert_quadratic)}
