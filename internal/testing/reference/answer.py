"""Adds ONNX Runtime's outputs to each test folder in a folder, or its complaint as error.txt."""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx import numpy_helper


def encode(name: str, result: np.ndarray | list) -> bytes:
    if isinstance(result, np.ndarray):
        return numpy_helper.from_array(result, name).SerializeToString()
    if result and isinstance(result[0], dict):
        sequence = onnx.SequenceProto(name=name, elem_type=onnx.SequenceProto.MAP)
        for row in result:
            values = numpy_helper.from_list([np.array(v, np.float32) for v in row.values()])
            if isinstance(next(iter(row)), str):
                sequence.map_values.add(key_type=onnx.TensorProto.STRING, string_keys=[k.encode() for k in row], values=values)
            else:
                sequence.map_values.add(key_type=onnx.TensorProto.INT64, keys=list(row), values=values)
        return sequence.SerializeToString()
    return numpy_helper.from_list(result, name).SerializeToString()


def answer(folder: Path) -> None:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = ort.InferenceSession(str(folder / "model.onnx"), options)
    for data in folder.glob("test_data_set_*"):
        tensors = [onnx.load_tensor(str(path)) for path in data.glob("input_*.pb")]
        results = session.run(None, {t.name: numpy_helper.to_array(t) for t in tensors})
        for i, (output, result) in enumerate(zip(session.get_outputs(), results)):
            if not (path := data / f"output_{i}.pb").exists():
                path.write_bytes(encode(output.name, result))


def main() -> None:
    for folder in Path(sys.argv[1]).iterdir():
        try:
            answer(folder)
        except Exception as error:  # noqa: BLE001 - ONNX Runtime's errors share no narrower base class
            (folder / "error.txt").write_text(str(error))


if __name__ == "__main__":
    main()
