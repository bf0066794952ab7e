"""Inputs for the trained models that downloads.txt lists. Recurrent ones get real speech, and the state it leads to."""

import shutil
import wave
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from layout import FLOAT_TOLERANCE, Exporter, Feed, reference_session, write_tolerance
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image, ImageDraw, ImageFont

# An input of uniform noise: its least and greatest values, and its shape.
Noise = tuple[float, float, tuple[int, ...]]


def trained(inputs: Callable[[Path], list[Feed]], **tolerance: float) -> Exporter:
    def export(folder: Path) -> list[Feed]:
        shutil.copyfile(folder.parents[1] / "trained" / folder.name / "model.onnx", folder / "model.onnx")
        write_tolerance(folder, tolerance or FLOAT_TOLERANCE)
        return inputs(folder)

    return export


def uniform(*data_sets: list[Noise], dtype: type = np.float32) -> Callable[[Path], list[Feed]]:
    def inputs(folder: Path) -> list[Feed]:
        rng = np.random.default_rng(0)
        names = [port.name for port in reference_session(folder / "model.onnx").get_inputs()]
        return [{name: rng.uniform(*x).astype(dtype) for name, x in zip(names, row, strict=True)} for row in data_sets]

    return inputs


def speech(folder: Path) -> np.ndarray:
    with wave.open(str(folder.parents[1] / "samples" / "noisy.wav")) as file:
        return np.frombuffer(file.readframes(file.getnframes()), "<i2").astype(np.float32) / 32768


def steps(folder: Path, frames: Iterable[Feed], state: Feed) -> list[Feed]:
    """Returns the inputs of each step. The model's outputs after the first are the next state."""
    session, feeds = reference_session(folder / "model.onnx"), []
    for frame in frames:
        feeds.append(frame | state)
        state = dict(zip(state, session.run(None, feeds[-1])[1:], strict=True))
    return feeds


def gtcrn(folder: Path) -> list[Feed]:
    window = np.sqrt(np.hanning(513)[:512])
    spectra = np.fft.rfft(sliding_window_view(speech(folder), 512)[::256][:301] * window).astype(np.complex64)
    shapes = {"conv_cache": (2, 1, 16, 16, 33), "tra_cache": (2, 3, 1, 1, 16), "inter_cache": (2, 1, 33, 16)}
    frames = ({"mix": spectrum.view(np.float32).reshape(1, 257, 1, 2)} for spectrum in spectra)
    feeds = steps(folder, frames, {name: np.zeros(shape, np.float32) for name, shape in shapes.items()})
    return [feeds[125], feeds[0], feeds[300]]


def silero_vad(folder: Path) -> list[Feed]:
    def after(count: int, rate: int, batch: int = 1) -> Feed:
        hop = 512 * rate // 16000
        windows = sliding_window_view(speech(folder)[:: 16000 // rate], hop + hop // 8)[::hop]
        frames = ({"input": windows[n + 30 * np.arange(batch)], "sr": np.array(rate)} for n in range(count))
        return steps(folder, frames, {"state": np.zeros((2, batch, 128), np.float32)})[-1]

    return [after(60, 16000), after(40, 8000), after(25, 16000, batch=3)]


def ppocr_det(_: Path) -> list[Feed]:
    """A page of text, since on noise the detector gives only zeros."""
    page = Image.new("RGB", (384, 128), "white")
    text = "7  Ahead of time\nA model becomes a package,\nand the package runs anywhere,\nwith nothing else to install."
    ImageDraw.Draw(page).multiline_text((6, 4), text, "black", ImageFont.load_default(22), spacing=9)
    pixels = (np.asarray(page) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    image = pixels.transpose(2, 0, 1)[None].astype(np.float32)
    return [{"image": image}, {"image": image[:, :, :64, :96]}]


SET = "models"
EXPORTERS = {
    "basic_pitch": trained(uniform([(-1, 1, (1, 43844, 1))]), rtol=1e-3, atol=5e-4),
    "dtln_1": trained(uniform([(0, 5, (1, 1, 257)), (-0.1, 0.1, (1, 2, 128, 2))])),
    "fastenhancer": trained(
        uniform([(-0.5, 0.5, (1, 256)), *[(-0.1, 0.1, s) for s in [(1, 256), (1, 256), (1, 16, 20), (1, 16, 20)]]])
    ),
    "gtcrn": trained(gtcrn),
    "gtcrn_int8": trained(gtcrn, relative_l2=0.05),
    "gtcrn_raw": trained(gtcrn),
    "magika": trained(uniform([(0, 256, (1, 2048))], [(0, 256, (3, 2048))], dtype=np.int32)),
    "mnist": trained(uniform([(0, 1, (1, 1, 28, 28))])),
    "nnsplit_en": trained(uniform([(32, 126, (1, 64))], [(32, 126, (3, 10))], dtype=np.uint8)),
    "ppocr_det": trained(ppocr_det, rtol=1e-3, atol=1e-3),
    "reachy_fk_qdq": trained(uniform([(-0.5, 0.5, (1, 7))]), relative_l2=0.05),
    "silero_vad": trained(silero_vad),
    "skl_linear": trained(uniform([(-1, 1, (4, 12))], [(-1, 1, (1, 12))])),
    "squeezenet_fp16": trained(uniform([(0, 255, (1, 3, 224, 224))], dtype=np.float16), relative_l2=0.02),
    "ultraface": trained(uniform([(-1, 1, (1, 3, 240, 320))])),
    "yunet": trained(uniform([(0, 255, (1, 3, 320, 320))], [(0, 255, (2, 3, 96, 160))])),
}
