"""Times ONNX Runtime for package onnxruntime.

Reads one request a line, as JSON, and answers each with the median nanoseconds of a run.
The first line written is ONNX Runtime's version.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort


def read(path: Path) -> np.ndarray:
    return np.array(onnx.numpy_helper.to_array(onnx.load_tensor(str(path))))


def prepare(model: str, data_set: Path, threads: int, answer: bool) -> Callable[[], object]:
    """Returns the fastest way to run the model: on bound buffers, where its types allow.

    An input_K.pb beside a keys_K.pb holds the values of a map.
    """
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    names = [port.name for port in session.get_inputs()]
    feed: dict[str, np.ndarray | dict[object, object]] = {}
    for path in data_set.glob("input_*.pb"):
        tensor = onnx.load_tensor(str(path))
        name = tensor.name if tensor.name in names else names[int(path.stem.removeprefix("input_"))]
        values, keys = np.array(onnx.numpy_helper.to_array(tensor)), path.with_name(path.name.replace("input", "keys"))
        feed[name] = dict(zip(read(keys).tolist(), values.tolist())) if keys.exists() else values
    results = session.run(None, feed)
    for i, result in enumerate(results):
        if answer and isinstance(result, np.ndarray):
            onnx.save_tensor(onnx.numpy_helper.from_array(result), str(data_set / f"output_{i}.pb"))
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
        return lambda: session.run(None, feed)

    def run(_kept: object = (feed, results, buffers)) -> None:  # The binding points into these.
        session.run_with_iobinding(binding)

    return run


def median_ns(run: Callable[[], object], seconds: float) -> int:
    warm = time.perf_counter() + seconds / 10
    while time.perf_counter() < warm:
        run()
    samples: list[int] = []
    end = time.perf_counter() + seconds
    while len(samples) < 5 or time.perf_counter() < end:
        before = time.perf_counter_ns()
        run()
        samples.append(time.perf_counter_ns() - before)
    return int(statistics.median(samples))


def main() -> None:
    print(json.dumps(ort.__version__), flush=True)
    subject, run = None, None
    for line in sys.stdin:
        request = json.loads(line)
        wanted = (request["Model"], Path(request["DataSet"]), request["Threads"], request["Answer"])
        answer: dict[str, int | str]
        try:
            if run is None or wanted != subject:
                run = None
                subject, run = wanted, prepare(*wanted)
            answer = {"Median": median_ns(run, request["Seconds"])}
        except Exception as error:  # noqa: BLE001 - the command reports it.
            answer = {"Error": str(error)}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
