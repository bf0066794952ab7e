"""Runs each test folder under the given one in ONNX Runtime, as a user would, and holds it to its data.json."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort


def read(data_set: Path, role: str) -> dict[str, np.ndarray]:
    tensors = [onnx.load_tensor(str(path)) for path in data_set.glob(f"{role}_*.pb")]
    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}


def errors(folder: Path, cuts: list[int] | None) -> Iterator[tuple[float, str]]:
    """Yields the relative L2 error of each part of each output in each sample, and where that is."""
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = ort.InferenceSession(folder / "model.onnx", options)
    for data_set in sorted(folder.glob("test_data_set_*")):
        answers = read(data_set, "output")
        for name, result in zip(answers, session.run(list(answers), read(data_set, "input"))):
            assert result.shape == answers[name].shape, f"{name} has shape {result.shape}"
            for got, want in zip(*(np.split(side, cuts, axis=1) if cuts else [side] for side in (result, answers[name]))):
                exact = want.astype(np.float64)
                error = np.linalg.norm(got - exact) / max(float(np.linalg.norm(exact)), 1e-300)
                yield float(np.nan_to_num(error, nan=np.inf)), f"{name} in {data_set.name}"


def main() -> None:
    faults = []
    for folder in sorted(Path(sys.argv[1]).iterdir()):
        demands = json.loads((folder / "data.json").read_text())
        try:
            onnx.checker.check_model(folder / "model.onnx", full_check=True)
            error, where = max(errors(folder, demands.get("cuts")))
            assert error <= demands["relative_l2"], f"{where} is off by {error:.3g}, want at most {demands['relative_l2']}"
        except Exception as fault:  # noqa: BLE001 - ONNX Runtime's errors share no narrower base.
            faults.append(f"{demands['name']}: {fault}")
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
