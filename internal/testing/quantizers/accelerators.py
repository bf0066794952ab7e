"""Holds each test folder under the given one to the rules of the accelerator that its data.json names.

Neither runtime is run. The rules for QNN are from ONNX Runtime's sources: the QDQ selectors, the QNN provider's
operator builders, and its quantisation settings for QNN. Those for TensorRT are from the reference of IQuantizeLayer
and IDequantizeLayer, the guide's chapter on explicit quantisation, and onnx-tensorrt's table of operators.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import NodeProto, TensorProto

Faults = Iterator[str]

PRODUCTS = {"Conv", "ConvTranspose", "Gemm", "MatMul"}
CONVERTERS = {"QuantizeLinear", "DequantizeLinear"}
INTEGER_OPERATORS = {"ConvInteger", "MatMulInteger", "DynamicQuantizeLinear", "QLinearConv", "QLinearMatMul"}
CODES = {TensorProto.INT8, TensorProto.UINT8, TensorProto.INT16, TensorProto.UINT16, TensorProto.INT4, TensorProto.UINT4}

QNN_SAME_GRID = {"Gather", "GatherElements", "Reshape", "Flatten", "Transpose", "MaxPool", "Resize", "Squeeze", "Unsqueeze", "Expand", "Tile"}
QNN_FIXED_GRIDS = {"Sigmoid": (2.0**-16, 0), "Tanh": (2.0**-15, 2**15)}
QNN_NORMALISATIONS = {"LayerNormalization", "InstanceNormalization", "BatchNormalization"}
QNN_SETTINGS = {"Clip", "Resize", "Pad"}  # their inputs after the first are read as settings, not as operands


@dataclass
class Grid:
    """The parameters of a QuantizeLinear or a DequantizeLinear."""

    elem: int
    scale: np.ndarray
    zero: np.ndarray
    axis: int

    def equals(self, scale: float | np.ndarray, zero: int | np.ndarray) -> bool:
        return bool(np.all(self.scale == scale) and np.all(self.zero == zero))


def attribute(node: NodeProto, name: str, default: float) -> float:
    return next((onnx.helper.get_attribute_value(a) for a in node.attribute if a.name == name), default)


class Model:
    """A model with its subgraphs flattened."""

    def __init__(self, path: Path) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: dict[str, TensorProto] = {}
        self.elems: dict[str, int] = {}
        self.outputs: set[str] = set()
        self.add(onnx.shape_inference.infer_shapes(onnx.load(path)).graph)
        self.producers = {name: node for node in self.nodes for name in node.output}
        self.readers: dict[str, list[NodeProto]] = defaultdict(list)
        for node in self.nodes:
            for name in node.input:
                self.readers[name].append(node)

    def add(self, graph: onnx.GraphProto) -> None:
        self.nodes += graph.node
        self.constants |= {tensor.name: tensor for tensor in graph.initializer}
        self.elems |= {value.name: value.type.tensor_type.elem_type for value in [*graph.input, *graph.value_info, *graph.output]}
        self.elems |= {tensor.name: tensor.data_type for tensor in graph.initializer}
        self.outputs |= {value.name for value in graph.output}
        for body in (a.g for node in graph.node for a in node.attribute if a.HasField("g")):
            self.add(body)

    def grid(self, node: NodeProto) -> Grid:
        scale, *zero = (onnx.numpy_helper.to_array(self.constants[name]) for name in node.input[1:])
        codes = node.output[0] if node.op_type == "QuantizeLinear" else node.input[0]
        return Grid(self.elems[codes], scale, zero[0] if zero else np.zeros(1), int(attribute(node, "axis", 1)))

    def dequantizer(self, name: str) -> NodeProto | None:
        node = self.producers.get(name)
        return node if node and node.op_type == "DequantizeLinear" else None

    def is_stored(self, name: str) -> bool:
        """Tells whether a value is widened from a constant."""
        node = self.dequantizer(name)
        return node is not None and node.input[0] in self.constants

    def operands(self, node: NodeProto) -> list[str]:
        inputs = node.input[:1] if node.op_type in QNN_SETTINGS else node.input
        return [name for name in inputs if self.elems.get(name) == TensorProto.FLOAT]

    def is_qnn_unit(self, node: NodeProto) -> bool:
        """Tells whether the QNN provider sees node, and the converters around it, as one integer operation."""
        operands = self.operands(node)
        reads_codes = all(self.dequantizer(x) and len(self.readers[x]) == 1 and x not in self.outputs for x in operands)
        gives_codes = all(y not in self.outputs and [r.op_type for r in self.readers[y]] == ["QuantizeLinear"] for y in node.output)
        return bool(operands) and reads_codes and gives_codes and node.op_type not in CONVERTERS


def output_axis(product: NodeProto) -> int:
    """Returns the axis of a product's weights along which its output channels lie."""
    return 0 if product.op_type == "Conv" or attribute(product, "transB", 0) else 1


def common_faults(model: Model, node: NodeProto) -> Faults:
    if node.domain or node.op_type in INTEGER_OPERATORS:
        yield "there is no such operator"
    if node.op_type != "DequantizeLinear" and any(model.elems.get(x) in CODES for x in node.input[:1]):
        yield "only a DequantizeLinear may read codes"
    if node.op_type not in CONVERTERS:
        return
    grid = model.grid(node)
    if not np.all(np.isfinite(grid.scale) & (grid.scale > 0)) or attribute(node, "block_size", 0):
        yield "scales must be positive, and not in blocks"
    if grid.scale.size > 1 and node.input[0] not in model.constants:
        yield "an activation must have one scale"
    for reader in model.readers[node.output[0]]:
        is_weight = reader.op_type in PRODUCTS and reader.input[1] == node.output[0]
        if is_weight and grid.scale.size > 1 and grid.axis != output_axis(reader):
            yield "scales must lie along the output channels"


def tensorrt_faults(model: Model, node: NodeProto) -> Faults:
    if node.op_type in CONVERTERS:
        grid = model.grid(node)
        if grid.elem != TensorProto.INT8 or grid.zero.any():
            yield "codes must be int8 about zero"
    if node.op_type in PRODUCTS and model.is_stored(node.input[1]) and not model.dequantizer(node.input[0]):
        yield "quantised weights need a quantised input"


def qnn_faults(model: Model, node: NodeProto) -> Faults:
    if node.op_type == "QuantizeLinear" and model.grid(node).elem != TensorProto.UINT16:
        yield "activations must be uint16"
    if not model.is_qnn_unit(node):
        if node.op_type in PRODUCTS and any(model.is_stored(x) for x in node.input):
            yield "it has quantised weights, but is no unit"
        elif node.op_type in PRODUCTS - {"MatMul"} and model.dequantizer(node.input[0]):
            yield "ONNX Runtime would round its float weights, since it reads a DequantizeLinear"
        return
    inputs = [model.grid(model.producers[x]) for x in model.operands(node)]
    results = [model.grid(model.readers[y][0]) for y in node.output]
    has_weights = node.op_type in PRODUCTS | QNN_NORMALISATIONS
    if any(grid.elem != results[0].elem for grid in (inputs[:1] if has_weights else inputs)):
        yield "operands must have the type of the result"
    if node.op_type in QNN_SAME_GRID | {"Split"} and not all(grid.equals(inputs[0].scale, inputs[0].zero) for grid in results):
        yield "the result must be on the input's grid"
    if node.op_type in QNN_FIXED_GRIDS and not results[0].equals(*QNN_FIXED_GRIDS[node.op_type]):
        yield "the result must be on the prescribed grid"
    if has_weights:
        yield from qnn_weight_faults(model, node, inputs)


def qnn_weight_faults(model: Model, node: NodeProto, inputs: list[Grid]) -> Faults:
    x, weights = inputs[:2]
    if model.is_stored(node.input[1]) and weights.elem not in (TensorProto.INT8, TensorProto.UINT8):
        yield "constant weights must have 8 bits"
    if weights.scale.size > 1 and (node.op_type == "MatMul" or weights.elem != TensorProto.INT8 or weights.zero.any()):
        yield "only symmetric weights, and not those of a MatMul, may have a scale for each channel"
    if node.op_type == "Gemm" and (attribute(node, "alpha", 1) != 1 or attribute(node, "beta", 1) != 1):
        yield "alpha and beta must be 1"
    for bias in inputs[2:3]:
        if bias.elem != TensorProto.INT32 or bias.zero.any() or not np.allclose(bias.scale, x.scale * weights.scale, rtol=1e-6, atol=0):
            yield "a bias must be int32, in units of the sums"


def integer_products(model: Model, accelerator: str) -> int:
    """Counts the products by constant weights that the accelerator would compute on integers."""
    products = [node for node in model.nodes if node.op_type in PRODUCTS and model.is_stored(node.input[1])]
    return sum(model.is_qnn_unit(node) if accelerator == "qnn" else model.dequantizer(node.input[0]) is not None for node in products)


def faults(path: Path, accelerator: str, products: int) -> Faults:
    model = Model(path)
    if not all(name in model.constants for node in model.nodes if node.op_type in CONVERTERS for name in node.input[1:]):
        yield "scales and zero points must be initialisers"
        return
    own_faults = {"qnn": qnn_faults, "tensorrt": tensorrt_faults}[accelerator]
    for node in model.nodes:
        for fault in [*common_faults(model, node), *own_faults(model, node)]:
            yield f"{node.name} ({node.op_type}): {fault}"
    if (found := integer_products(model, accelerator)) != products:
        yield f"{found} products compute on integers, want {products}"


def main() -> None:
    found = []
    for folder in sorted(Path(sys.argv[1]).iterdir()):
        demands = json.loads((folder / "data.json").read_text())
        if "for" in demands:
            found += [f"{demands['name']}: {fault}" for fault in faults(folder / "model.onnx", demands["for"], demands["products"])]
    sys.exit("\n".join(found) or None)


if __name__ == "__main__":
    main()
