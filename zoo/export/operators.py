"""Single operators at realistic sizes, to find the ones that are slow."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from layout import Exporter, Feed
from onnx import helper, numpy_helper

rng = np.random.default_rng(1)


class Given(NamedTuple):
    """An operand that arrives at run time. Any other is a constant."""

    value: np.ndarray


def floats(*shape: int, dtype: type = np.float32) -> Given:
    return Given(rng.standard_normal(shape).astype(dtype))


def unit(*shape: int) -> Given:
    return Given(rng.random(shape, np.float32))


def ints(high: int, *shape: int, dtype: type = np.int64) -> Given:
    return Given(rng.integers(0, high, shape).astype(dtype))


def boxes(count: int) -> Given:
    corner = rng.random((1, count, 2)) * 1000
    return Given(np.concatenate([corner, corner + 10 + rng.random((1, count, 2)) * 60], 2).astype(np.float32))


def single(op: str, *operands: object, outputs: int = 1, **attributes: Any) -> Exporter:
    """Returns the exporter of a model of one node."""

    def export(folder: Path) -> list[Feed]:
        feed, constants, names = {}, [], [f"x{k}" for k in range(len(operands))]
        for name, operand in zip(names, operands):
            if isinstance(operand, Given):
                feed[name] = operand.value
                continue
            value = np.asarray(operand)
            written_as_float = value.dtype == np.float64 and not isinstance(operand, np.ndarray)
            constants.append(numpy_helper.from_array(value.astype(np.float32) if written_as_float else value, name))
        domain, _, op_type = op.rpartition(".")
        node = helper.make_node(op_type, names, [f"y{k}" for k in range(outputs)], domain=domain, **attributes)
        ports = [
            helper.make_tensor_value_info(k, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape) for k, x in feed.items()
        ]
        graph = helper.make_graph(
            [node], folder.name, ports, list(map(helper.make_empty_tensor_value_info, node.output)), constants
        )
        opsets = [helper.make_opsetid(*pair) for pair in (("", 21), ("ai.onnx.ml", 3), ("com.microsoft", 1))]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), folder / "model.onnx")
        return [feed]

    return export


SET = "operators"
EXPORTERS = {
    "nms_many_boxes": single("NonMaxSuppression", boxes(100_000), unit(1, 1, 100_000), [300], [0.5], [0.0]),
    "nms_many_classes": single(
        "NonMaxSuppression", boxes(8400), Given(unit(1, 80, 8400).value ** 8), [100], [0.5], [0.05]
    ),
    "topk_half": single("TopK", floats(1, 100_000), [50_000], outputs=2),
    "label_encoder": single(
        "ai.onnx.ml.LabelEncoder", ints(10_000, 100_000), keys_int64s=range(10_000), values_int64s=range(10_000)
    ),
    "asin": single("Asin", unit(512, 768)),
    "mod_float": single("Mod", Given(floats(512, 768).value * 1000), 1.0, fmod=1),
    "cumsum_outer": single("CumSum", floats(512, 768), 0),
    "where_int64": single("Where", Given(floats(512, 768).value > 0), ints(9, 512, 768), ints(9, 512, 768)),
    "add_int64": single("Add", ints(9, 512, 768), ints(9, 768)),
    "cast_to_int64": single("Cast", floats(512, 768), to=onnx.TensorProto.INT64),
    "matmul_float64": single("MatMul", floats(256, 512, dtype=np.float64), floats(512, 512, dtype=np.float64).value),
    "sum_float64": single("ReduceSum", floats(512, 768, dtype=np.float64), [1]),
    "to_channels_last": single("Transpose", floats(1, 64, 128, 128), perm=[0, 2, 3, 1]),
    "pixels_to_planes": single("Transpose", ints(255, 1, 1080, 1920, 3, dtype=np.uint8), perm=[0, 3, 1, 2]),
    "maxpool_indices": single("MaxPool", floats(1, 64, 128, 128), kernel_shape=[2, 2], strides=[2, 2], outputs=2),
    "scatter_add": single(
        "ScatterND", floats(10_000, 128), ints(10_000, 20_000, 1), floats(20_000, 128), reduction="add"
    ),
    "gather_elements": single("GatherElements", floats(12, 256, 512), ints(512, 12, 256, 256), axis=2),
}
