"""Writes inputs and ONNX Runtime's outputs beside a model, in the ONNX backend test layout."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnxruntime as ort
from onnx import numpy_helper

Feed = dict[str, np.ndarray]
# An Exporter writes model.onnx in a folder, and returns the inputs of its data sets.
Exporter = Callable[[Path], list[Feed]]
FLOAT_TOLERANCE = {"rtol": 1e-3, "atol": 1e-4}


def reference_session(model: Path) -> ort.InferenceSession:
    """Opens the model with ONNX Runtime's own graph rewrites off, so outputs follow the spec."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1  # on more, its ScatterND can lose an update to a repeated index
    options.log_severity_level = 3
    return ort.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


def write_tolerance(folder: Path, tolerance: dict[str, float]) -> None:
    (folder / "data.json").write_text(json.dumps(tolerance) + "\n")


def write_data_sets(folder: Path, feeds: Sequence[Feed]) -> None:
    """Writes one test_data_set_N per feed. Set 0 is the one that benchmarks time."""
    if not (folder / "data.json").exists():
        write_tolerance(folder, FLOAT_TOLERANCE)
    session = reference_session(folder / "model.onnx")
    for index, feed in enumerate(feeds):
        target = folder / f"test_data_set_{index}"
        target.mkdir(exist_ok=True)
        for k, port in enumerate(session.get_inputs()):
            _write(target / f"input_{k}.pb", port.name, feed[port.name])
        for k, (port, value) in enumerate(zip(session.get_outputs(), session.run(None, feed))):
            _write(target / f"output_{k}.pb", port.name, value)


def _write(path: Path, name: str, value: np.ndarray) -> None:
    path.write_bytes(numpy_helper.from_array(np.asarray(value), name).SerializeToString())
