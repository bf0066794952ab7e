"""Times OpenVINO's CPU plugin through its C API, with the model's shapes fixed to those of the data set.

usage: time_openvino.py float32|bfloat16      with ONNXC_ZOO set
"""

import ctypes
import os
import sys
from pathlib import Path

import numpy as np
import onnx
from timer import Job, Prepared, serve, timing

PRECISION = {"float32": "f32", "bfloat16": "bf16"}[sys.argv[1]]
library = ctypes.CDLL(str(min(Path(os.environ["ONNXC_ZOO"], "env/openvino/lib").glob("libopenvino_c.*"))))
library.ov_get_last_err_msg.restype = ctypes.c_char_p


class PartialShape(ctypes.Structure):
    _fields_ = (("least_rank", ctypes.c_int64), ("greatest_rank", ctypes.c_int64), ("dims", ctypes.c_void_p))


class Version(ctypes.Structure):
    _fields_ = (("build", ctypes.c_char_p), ("description", ctypes.c_char_p))


def call(name: str, *arguments: object) -> None:
    if getattr(library, f"ov_{name}")(*arguments):
        message = " ".join((library.ov_get_last_err_msg() or b"").decode().split())
        raise RuntimeError(f"{name}: {message[-200:]}")


def make(name: str, *arguments: object, variadic: tuple[bytes, ...] = ()) -> ctypes.c_void_p:
    """Calls a function that gives its result through the pointer after these arguments."""
    made = ctypes.c_void_p()
    call(name, *arguments, ctypes.byref(made), *variadic)
    return made


def version() -> str:
    found = Version()
    call("get_openvino_version", ctypes.byref(found))
    return found.build.decode().partition("-")[0]


def read_tensors(data_set: Path, kind: str) -> dict[bytes, np.ndarray]:
    tensors = (onnx.load_tensor(str(path)) for path in data_set.glob(f"{kind}_*.pb"))
    return {tensor.name.encode(): onnx.numpy_helper.to_array(tensor) for tensor in tensors}


def compile_model(job: Job, feed: dict[bytes, np.ndarray]) -> ctypes.c_void_p:
    core = make("core_create")
    # On a processor without bfloat16, OpenVINO would take the hint and compute in float32.
    abilities = ctypes.string_at(make("core_get_property", core, b"CPU", b"OPTIMIZATION_CAPABILITIES"))
    if PRECISION == "bf16" and b"BF16" not in abilities:
        raise RuntimeError("this processor has no bfloat16")
    model = make("core_read_model", core, os.fsencode(job.model), None)
    bounds = [np.repeat(np.array(x.shape, np.int64), 2) for x in feed.values()]  # each axis's least and greatest size
    shapes = (PartialShape * len(feed))(*(PartialShape(len(b) // 2, len(b) // 2, b.ctypes.data) for b in bounds))
    call("model_reshape", model, (ctypes.c_char_p * len(feed))(*feed), shapes, ctypes.c_size_t(len(feed)))
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": str(job.threads),
        "ENABLE_CPU_PINNING": "NO",
        "INFERENCE_PRECISION_HINT": PRECISION,
    }
    words = tuple(word.encode() for setting in settings.items() for word in setting)
    return make("core_compile_model", core, model, b"CPU", ctypes.c_size_t(len(words)), variadic=words)


def prepare(job: Job) -> Prepared:
    feed = read_tensors(job.data_set, "input")
    request = make("compiled_model_create_infer_request", compile_model(job, feed))

    def memory(name: bytes, like: np.ndarray) -> ctypes.c_void_p:
        tensor, size = make("infer_request_get_tensor", request, name), ctypes.c_size_t()
        call("tensor_get_byte_size", tensor, ctypes.byref(size))
        if like.dtype == object or size.value != like.nbytes:
            raise RuntimeError(f"{name.decode()} has another type or size than in the data set")
        return make("tensor_data", tensor)

    for name, x in feed.items():
        ctypes.memmove(memory(name, x), x.ctypes.data, x.nbytes)
    call("infer_request_infer", request)
    deviation = 0.0
    for name, want in read_tensors(job.data_set, "output").items():
        if want.dtype.kind == "f" and want.any():
            got = np.frombuffer(ctypes.string_at(memory(name, want), want.nbytes), want.dtype).astype(np.float64)
            if not np.isfinite(got).all():
                raise RuntimeError(f"{name.decode()} is not finite")
            deviation = max(deviation, float(np.linalg.norm(got - want.ravel()) / np.linalg.norm(want.astype(np.float64))))
    return timing(lambda: call("infer_request_infer", request), deviation)


if __name__ == "__main__":
    serve(version(), prepare)
