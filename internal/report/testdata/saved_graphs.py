"""Has ONNX Runtime save each model in a folder as it would run it, at each level of optimisation.

NAME.onnx gives NAME.LEVEL.saved, and that, loaded again with the optimiser off, NAME.LEVEL.reloaded.
"""

import sys
from pathlib import Path

import onnxruntime as ort


def save(source: Path, level: str, target: Path) -> None:
    options = ort.SessionOptions()
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level)
    options.optimized_model_filepath = str(target)
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    ort.InferenceSession(source.read_bytes(), options)


def main() -> None:
    for model in Path(sys.argv[1]).glob("*.onnx"):
        for level in sys.argv[2:]:
            saved = model.with_suffix(f".{level}.saved")
            save(model, level, saved)
            save(saved, "ORT_DISABLE_ALL", saved.with_suffix(".reloaded"))


if __name__ == "__main__":
    main()
