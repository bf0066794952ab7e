"""Compares `onnxc quantize` with ONNX Runtime's quantiser on test folders, and prints a Markdown table.

    $ONNXC_ZOO/env/export/bin/python internal/testing/quantizers/compare.py ONNXC FOLDER...

Both get the folder's data, and ONNX Runtime measures both errors. It also checks each of
onnxc's results with onnx.checker, and that onnxc and ONNX Runtime agree on it.
"""

import argparse
import copy
import functools
import json
import logging
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx import numpy_helper

Feed = dict[str, np.ndarray]
Answers = list[list[np.ndarray]]

FLAGS = {"dynamic": ["--to", "int8"], "static": ["--to", "int8", "--static"], "int4": ["--to", "int4"], "float16": ["--to", "float16"]}
AGREEMENT = 0.03  # the zoo's tolerance for quantised models, as relative L2
MOST_ERROR_RATIO = 1.1


def session(model: Path, optimised: bool = True, exact: bool = False) -> ort.InferenceSession:
    """Opens a model. Unless it is exact, its products of int8 weights saturate on a processor without VNNI."""
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.add_session_config_entry("session.x64quantprecision", str(int(exact)))
    if not optimised:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return ort.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


def read_feeds(folder: Path) -> list[Feed]:
    graph = onnx.load(folder / "model.onnx", load_external_data=False).graph
    constants = {tensor.name for tensor in graph.initializer}
    names = [port.name for port in graph.input if port.name not in constants]
    feeds = []
    for data_set in sorted(folder.glob("test_data_set_*")):
        tensors = {int(path.stem.removeprefix("input_")): onnx.load_tensor(str(path)) for path in data_set.glob("input_*.pb")}
        feeds.append({t.name if t.name in names else names[i]: numpy_helper.to_array(t) for i, t in tensors.items()})
    return feeds


class Reader:
    """What ONNX Runtime's calibration reads its samples from."""

    def __init__(self, feeds: list[Feed]) -> None:
        self.feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self.feeds, None)


def quantize_theirs(mode: str, folder: Path, out: Path) -> None:
    """Runs ONNX Runtime's quantiser: by channel or in blocks of 32, and with embedding tables."""
    from onnxruntime import quantization  # here, since it takes long to load

    logging.disable(logging.WARNING)
    ort.set_default_logger_severity(3)
    model = onnx.load(folder / "model.onnx")
    model.graph.ClearField("value_info")  # which it leaves wrong when it transposes a Gemm's weights
    if mode == "float16":
        from onnxruntime.transformers import float16

        onnx.save(float16.convert_float_to_float16(model, keep_io_types=True), out)
        return
    opset = 21 if mode == "int4" else 13  # it needs these, and does not convert a model itself
    if max(imported.version for imported in model.opset_import) < opset:
        constants = {tensor.name for tensor in model.graph.initializer}
        inputs = [port for port in model.graph.input if port.name not in constants]
        model.graph.ClearField("input")
        model.graph.input.extend(inputs)
        options = ort.SessionOptions()  # to fold constants and BatchNormalization, as its manual advises
        options.graph_optimization_level, options.optimized_model_filepath = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC, str(out)
        ort.InferenceSession(onnx.version_converter.convert_version(model, opset).SerializeToString(), options)
        model = onnx.load(out)
    if mode == "dynamic":
        quantization.quantize_dynamic(model, out, per_channel=True, weight_type=quantization.QuantType.QInt8)
    elif mode == "static":
        static = functools.partial(quantization.quantize_static, model_output=out, activation_type=quantization.QuantType.QUInt8)
        unchanged = copy.deepcopy(model)
        try:
            static(model, calibration_data_reader=Reader(read_feeds(folder)), per_channel=True)
        except ValueError:  # on a ConvTranspose in groups, for which it wants one scale
            static(unchanged, calibration_data_reader=Reader(read_feeds(folder)))
    else:
        from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

        quantizer = MatMulNBitsQuantizer(model, block_size=32, op_types_to_quantize=("MatMul", "Gather"))
        quantizer.process()
        onnx.save(quantizer.model.model, out)


def cost(command: list[str]) -> str:
    """Runs a command, and returns its time and the peak memory of its largest process."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise RuntimeError(f"{command[0]} failed")
    return f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1024:.0f} MiB"


def worst_error(got: Answers, want: Answers) -> float:
    """Returns the largest of the outputs' relative L2 errors, each over all data sets."""
    errors = []
    for output in range(len(want[0])):
        a, b = (np.concatenate([run[output].ravel() for run in side]).astype(np.float64) for side in (got, want))
        errors.append(float(np.linalg.norm(a - b) / max(float(np.linalg.norm(b)), 1e-30)))
    return max(errors)


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.0f} µs"


def median_seconds(model: Path, feed: Feed, seconds: float) -> float:
    runtime = session(model)
    samples: list[float] = []
    while len(samples) < 5 or sum(samples) < seconds:
        start = time.perf_counter()
        runtime.run(None, feed)
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)


def times_in_onnx_runtime(args: argparse.Namespace, folder: Path, models: list[Path]) -> list[str]:
    command = [sys.executable, __file__, args.onnxc, str(folder), f"--time={args.time}", "--only-time", *map(str, models)]
    return subprocess.check_output(args.exec.split() + command, text=True).splitlines()


def build_flags(folder: Path) -> list[str]:
    """With one place to build in, the go command compiles the package once."""
    return ["--target=native", "--weights=external", f"--keep={folder / 'build'}"]


def time_in_onnxc(args: argparse.Namespace, folder: Path) -> str:
    command = [args.onnxc, "bench", str(folder), "--threads=1", "--json", f"--time={args.time}s", f"--exec={args.exec}", *build_flags(folder)]
    return duration(json.loads(subprocess.check_output(command))["median_ns"] / 1e9)


def disagreement(onnxc: str, folder: Path, feeds: list[Feed]) -> str:
    """Makes a test folder of the model in folder, and returns what `onnxc verify` holds against it."""
    runtime = session(folder / "model.onnx", optimised=False)
    names = [port.name for port in runtime.get_outputs()]
    for i, feed in enumerate(feeds):
        data_set = folder / f"test_data_set_{i}"
        data_set.mkdir()
        for role, arrays in (("input", feed), ("output", dict(zip(names, runtime.run(None, feed))))):
            for k, (name, array) in enumerate(arrays.items()):
                onnx.save_tensor(numpy_helper.from_array(array, name), str(data_set / f"{role}_{k}.pb"))
    (folder / "data.json").write_text(json.dumps({"relative_l2": AGREEMENT}))
    verify = subprocess.run([onnxc, "verify", str(folder), *build_flags(folder)], capture_output=True, text=True, check=False)
    return "" if verify.returncode == 0 else (verify.stdout + verify.stderr).strip()


def row(args: argparse.Namespace, folder: Path, mode: str, scratch: Path, faults: list[str]) -> list[str]:
    feeds = read_feeds(folder)
    original = session(folder / "model.onnx")
    want = [original.run(None, feed) for feed in feeds]
    theirs, ours = scratch / "theirs.onnx", scratch / "model.onnx"
    our_cost = cost([args.onnxc, "quantize", str(folder / "model.onnx"), "-o", str(ours), "--data", str(folder), *FLAGS[mode]])
    onnx.checker.check_model(ours, full_check=True)
    if complaint := disagreement(args.onnxc, scratch, feeds):
        faults.append(f"{folder.name}, {mode}: {complaint}")
    runtime = session(ours, exact=True)
    our_error = worst_error([runtime.run(None, feed) for feed in feeds], want)
    size, error, their_cost = "fails", "", ""
    try:
        their_cost = cost([sys.executable, __file__, args.onnxc, str(folder), "--modes", mode, "--only-theirs", str(theirs)])
        other = session(theirs, exact=True)
        their_error = worst_error([other.run(None, feed) for feed in feeds], want)
    except Exception as failure:  # noqa: BLE001 - ONNX Runtime's errors share no narrower base.
        print(f"{folder.name}, {mode}: ONNX Runtime's quantiser: {failure}", file=sys.stderr)
    else:
        size = "does nothing"
        if mode != "int4" or any(node.domain for node in onnx.load(theirs).graph.node):
            size, error = f"{theirs.stat().st_size / 1e6:.3g}", f"{their_error:.2g}"
            if our_error > MOST_ERROR_RATIO * their_error:
                faults.append(f"{folder.name}, {mode}: the error is {our_error:.3g}, against {their_error:.3g}")
    cells = [folder.name, mode, size, f"{ours.stat().st_size / 1e6:.3g}", error, f"{our_error:.2g}"]
    if args.time:
        times = times_in_onnx_runtime(args, folder, [theirs, ours] if error else [ours])
        cells += [times[0] if error else "", times[-1], time_in_onnxc(args, scratch)]
    return [*cells, their_cost, our_cost] if args.cost else cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("onnxc", help="the onnxc command")
    parser.add_argument("folders", nargs="+", type=Path, help="test folders")
    parser.add_argument("--modes", default=",".join(FLAGS), help="some of %(default)s")
    parser.add_argument("--time", type=float, default=0.3, help="seconds to time each model for; 0 leaves speed out")
    parser.add_argument("--exec", default="", metavar="COMMAND", help="run what is timed under this, such as taskset")
    parser.add_argument("--cost", action="store_true", help="add each quantiser's own time and memory")
    parser.add_argument("--only-theirs", type=Path, metavar="OUT", help="only run ONNX Runtime's quantiser")
    parser.add_argument("--only-time", type=Path, nargs="+", metavar="MODEL", help="only time these in ONNX Runtime")
    args = parser.parse_args()
    if args.only_time:
        for model in args.only_time:
            print(duration(median_seconds(model, read_feeds(args.folders[0])[0], args.time)))
        return
    if args.only_theirs:
        quantize_theirs(args.modes, args.folders[0], args.only_theirs)
        return
    heading = ["model", "mode", "MB, theirs", "ours", "error, theirs", "ours"]
    heading += ["theirs in ONNX Runtime", "ours there", "ours in onnxc"] if args.time else []
    heading += ["quantising, theirs", "ours"] if args.cost else []
    print(f"| {' | '.join(heading)} |\n|---|---|{'---:|' * (len(heading) - 2)}")
    failed = False
    for folder in args.folders:
        for mode in args.modes.split(","):
            faults: list[str] = []
            with tempfile.TemporaryDirectory() as scratch:
                print(f"| {' | '.join(row(args, folder, mode, Path(scratch), faults))} |", flush=True)
            for fault in faults:
                print(fault, file=sys.stderr, flush=True)
                failed = True
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
