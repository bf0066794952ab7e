"""Times ONNX Runtime, fully optimised."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from timer import Job, Prepared, serve, timing


def read(path: Path) -> np.ndarray:
    return np.array(onnx.numpy_helper.to_array(onnx.load_tensor(str(path))))


def prepare(job: Job) -> Prepared:
    """Returns the fastest way to run the model: on bound buffers, where its types allow.

    An input_K.pb beside a keys_K.pb holds the values of a map.
    """
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = job.threads, 4
    session = ort.InferenceSession(job.model, options, providers=["CPUExecutionProvider"])
    names = [port.name for port in session.get_inputs()]
    feed: dict[str, np.ndarray | dict[object, object]] = {}
    for path in job.data_set.glob("input_*.pb"):
        tensor = onnx.load_tensor(str(path))
        name = tensor.name if tensor.name in names else names[int(path.stem.removeprefix("input_"))]
        values, keys = np.array(onnx.numpy_helper.to_array(tensor)), path.with_name(path.name.replace("input", "keys"))
        feed[name] = dict(zip(read(keys).tolist(), values.tolist())) if keys.exists() else values
    results = session.run(None, feed)
    for i, result in enumerate(results):
        if job.answer and isinstance(result, np.ndarray):
            onnx.save_tensor(onnx.numpy_helper.from_array(result), str(job.data_set / f"output_{i}.pb"))
    try:
        binding = session.io_binding()
        buffers = [ort.OrtValue.ortvalue_from_numpy(array) for array in [*feed.values(), *results]]
        for name, buffer in zip(feed, buffers):
            binding.bind_ortvalue_input(name, buffer)
        for port, buffer in zip(session.get_outputs(), buffers[len(feed) :]):
            binding.bind_ortvalue_output(port.name, buffer)
        session.run_with_iobinding(binding)
    except Exception:  # noqa: BLE001 - ONNX Runtime's errors share no narrower base.
        # Strings, maps and wrongly declared shapes cannot be bound.
        return timing(lambda: session.run(None, feed))

    def run(_kept: object = (feed, results, buffers)) -> None:  # The binding points into these.
        session.run_with_iobinding(binding)

    return timing(run)


if __name__ == "__main__":
    serve(ort.__version__, prepare)
