"""Checks optimised models against onnx.checker and ONNX Runtime with its optimiser off.

Arguments come in pairs: the original model and the optimised one. If the original is in a test
folder, its data sets are the expected values; otherwise the original runs on random inputs.
Prints a line for each failure, and exits with 1 if there was any.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort

Feed = dict[str, np.ndarray]


def session(model: Path) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    return ort.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


def tensors(folder: Path, role: str) -> list[np.ndarray]:
    count = len(list(folder.glob(f"{role}_*.pb")))
    return [onnx.numpy_helper.to_array(onnx.load_tensor(folder / f"{role}_{i}.pb")) for i in range(count)]


def random_feed(original: Path, seed: int) -> Feed:
    generator = np.random.default_rng(seed)
    feed = {}
    for port in onnx.load(original).graph.input:
        declared = port.type.tensor_type
        shape = [d.dim_value if d.HasField("dim_value") else 2 + 2 * seed for d in declared.shape.dim]
        values = np.full(shape, seed) if declared.elem_type == onnx.TensorProto.BOOL else generator.normal(size=shape)
        feed[port.name] = np.asarray(values).astype(onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type))
    return feed


def examples(original: Path, inputs: list[str]) -> Iterator[tuple[Feed, list[np.ndarray]]]:
    data_sets = sorted(original.parent.glob("test_data_set_*"))
    for folder in data_sets:
        feed = dict(zip(inputs, tensors(folder, "input"), strict=True))
        # ONNX Runtime saturates on this case, so it is held to what it gives for the original.
        saturates = original.parent.name == "matmul_integer_extremes"
        yield feed, session(original).run(None, feed) if saturates else tensors(folder, "output")
    if not data_sets:
        for seed in range(2):
            feed = random_feed(original, seed)
            yield feed, session(original).run(None, feed)


def check(original: Path, optimised: Path) -> None:
    onnx.checker.check_model(optimised, full_check=True)
    settings = original.parent / "data.json"
    tolerance = json.loads(settings.read_text()) if settings.exists() else {"atol": 1e-5}
    model = session(optimised)
    for feed, expected in examples(original, [port.name for port in model.get_inputs()]):
        for got, want in zip(model.run(None, feed), expected, strict=True):
            got_type, want_type = f"{got.dtype}{got.shape}", f"{want.dtype}{want.shape}"
            assert got_type == want_type, f"got {got_type}, want {want_type}"
            if want.dtype.kind != "f":
                np.testing.assert_array_equal(got, want)
            elif "relative_l2" in tolerance:
                error = np.linalg.norm(got - want) / np.linalg.norm(want)
                assert error <= tolerance["relative_l2"], f"relative error {error}"
            else:
                np.testing.assert_allclose(got, want, tolerance.get("rtol", 1e-3), tolerance.get("atol", 1e-7))


def main(paths: list[Path]) -> int:
    status = 0
    for original, optimised in zip(paths[::2], paths[1::2], strict=True):
        try:
            check(original, optimised)
        except Exception as error:  # noqa: BLE001 - each library has its own kinds
            print(f"{optimised.stem}: {' '.join(str(error).split())[:500]}", flush=True)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main([Path(argument) for argument in sys.argv[1:]]))
