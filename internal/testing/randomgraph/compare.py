"""Runs saved random graphs on ONNX Runtime and reports those whose results differ."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime


def read(data_set: Path, kind: str) -> dict[str, np.ndarray]:
    tensors = (onnx.load_tensor(path) for path in data_set.glob(f"{kind}_*.pb"))
    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}


def widen_layer_norms(graph: onnx.GraphProto) -> None:
    """Moves them to float64: in float32, ONNX Runtime loses most digits of a small variance."""
    nodes = []
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                widen_layer_norms(attribute.g)
        if node.op_type != "LayerNormalization":
            nodes.append(node)
            continue
        result = node.output[0]
        for i, name in enumerate(node.input):
            if name:
                node.input[i] = f"{result}.in{i}"
                nodes.append(onnx.helper.make_node("Cast", [name], [node.input[i]], to=onnx.TensorProto.DOUBLE))
        node.output[0] = f"{result}.wide"
        nodes += [node, onnx.helper.make_node("Cast", [node.output[0]], [result], to=onnx.TensorProto.FLOAT)]
    graph.ClearField("node")
    graph.node.extend(nodes)


# Where each integer product has its activations' zero point, its weights, and theirs.
PRODUCT_INPUTS = {"MatMulInteger": (2, 1, 3), "ConvInteger": (2, 1, 3), "QLinearMatMul": (2, 3, 5), "QLinearConv": (2, 3, 5)}


def unsign_weights(graph: onnx.GraphProto, outer: dict[str, onnx.TensorProto]) -> None:
    """Adds 128 to int8 weights and their zero points: without VNNI, ONNX Runtime saturates products of uint8 by int8."""
    signed = outer | {tensor.name: tensor for tensor in graph.initializer if tensor.data_type == onnx.TensorProto.INT8}
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                unsign_weights(attribute.g, signed)
        if node.op_type not in PRODUCT_INPUTS:
            continue
        activation_zero, *weight_inputs = PRODUCT_INPUTS[node.op_type]
        if node.input[activation_zero] in signed or any(node.input[i] not in signed for i in weight_inputs):
            continue
        for i in weight_inputs:
            values = onnx.numpy_helper.to_array(signed[node.input[i]]).astype(np.int32) + 128
            node.input[i] = f"{node.output[0]}.in{i}"
            graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(values, np.uint8), node.input[i]))


def judge(folder: Path) -> str:
    """Returns "same", "refused: why" or "differs: where"."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    tolerance = json.loads((folder / "data.json").read_text())["atol"]
    model = onnx.load(folder / "model.onnx")
    widen_layer_norms(model.graph)
    unsign_weights(model.graph, {})
    verdict = "same"
    for data_set in sorted(folder.glob("test_data_set_*")):
        inputs, wanted = read(data_set, "input"), read(data_set, "output")
        try:
            session = onnxruntime.InferenceSession(model.SerializeToString(), options)
            results = session.run(list(wanted), inputs)
        except Exception as error:  # noqa: BLE001 (its errors share no narrower base)
            verdict = f"refused: {error}"
            continue
        for (name, want), got in zip(wanted.items(), results, strict=True):
            if got.shape != want.shape:
                return f"differs: {name} has shape {got.shape}, not {want.shape}"
            if not np.allclose(got.astype(float), want.astype(float), rtol=0, atol=tolerance, equal_nan=True):
                return f"differs: {name} by {np.abs(got.astype(float) - want).max()}, beyond {tolerance}"
    return verdict


onnxruntime.set_default_logger_severity(4)
for line in sys.stdin:
    print(json.dumps(judge(Path(line.rstrip("\n")))), flush=True)
