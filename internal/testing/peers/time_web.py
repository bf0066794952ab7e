"""Times onnxruntime-web under Node, with WebAssembly SIMD on one thread."""

import base64
import json
import os
import subprocess
from pathlib import Path

import onnx
from timer import Job, Prepared, serve

WEB = Path(os.environ["ONNXC_ZOO"], "env", "web")
SCRIPT = Path(__file__).with_suffix(".js").read_text()


def describe(path: Path) -> dict[str, object]:
    tensor = onnx.load_tensor(str(path))
    values = onnx.numpy_helper.to_array(tensor)
    data = base64.b64encode(values.tobytes()).decode()
    return {"name": tensor.name, "type": values.dtype.name, "shape": values.shape, "data": data}


def prepare(job: Job) -> Prepared:
    inputs = [describe(path) for path in job.data_set.glob("input_*.pb")]
    model = base64.b64encode(onnx.load(job.model).SerializeToString()).decode()  # with its external data

    def median(seconds: float) -> int:
        request = json.dumps({"model": model, "inputs": inputs, "seconds": seconds})
        return int(subprocess.check_output(["node", "--eval", SCRIPT], input=request, text=True, cwd=WEB))

    return Prepared(median)


if __name__ == "__main__":
    serve(json.loads((WEB / "node_modules/onnxruntime-web/package.json").read_text())["version"], prepare)
