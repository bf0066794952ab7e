"""Converts pictures to the C library's onnxc_frame."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Format = Literal["rgb", "bgr", "rgba", "bgrx", "gray", "nv12", "i420"]

# The onnxc_format of each, and the last axis of its array, if it has three.
_FORMATS = {"rgb": (1, 3), "bgr": (2, 3), "rgba": (3, 4), "bgrx": (4, 4), "gray": (5, 0), "nv12": (6, 0), "i420": (7, 0)}
_USUAL = {(): "gray", (1,): "gray", (3,): "rgb", (4,): "rgba"}  # by the axes after the width
_FRAME = struct.Struct("PNPNPNP4i7i0P")


@dataclass(eq=False)
class Frame:
    """A picture that needs more said than its array does."""

    # uint8 of [height, width, channels], or [height, width] for gray. NV12 and I420 are [height * 3 / 2, width], as in OpenCV.
    pixels: ArrayLike
    format: Format | None = None  # by default gray, rgb or rgba, as the channels show
    crop: tuple[int, int, int, int] | None = None  # the x, y, width and height of the part that counts
    full_range: bool = False  # for NV12 and I420: black is 0 and white 255, and not 16 and 235
    bt709: bool = False  # for those too: the colours of HD video
    input_size: tuple[int, int] | None = None  # the model's height and width, where it leaves them open
    _placement: ctypes.Array[ctypes.c_int32] = field(default_factory=ctypes.c_int32 * 4, init=False, repr=False)

    @property
    def placement(self) -> tuple[int, ...]:
        """The x, y, width and height at which the last call put the picture in the model's input."""
        return tuple(self._placement)


Value = ArrayLike | Frame | Sequence[ArrayLike | Frame]


def _pixels(frame: Frame) -> tuple[NDArray[np.uint8], str]:
    """Returns a frame's pixels, in place if only their rows lie apart, and its format."""
    source: Any = frame.pixels
    if getattr(source, "mode", "RGB") not in ("RGB", "L"):  # a Pillow image whose bytes are not colours
        source = source.convert("RGBA")
    pixels = np.asarray(source)
    name = frame.format or _USUAL.get(pixels.shape[2:], "rgb")
    if name not in _FORMATS:
        raise ValueError(f"a frame's format is {name!r}, want one of {list(_FORMATS)}")
    channels, planar = _FORMATS[name][1], name in ("nv12", "i420")
    if pixels.dtype != np.uint8:
        raise ValueError(f"a picture's elements are {pixels.dtype}, want uint8")
    if pixels.ndim < 2 or pixels.size == 0 or pixels.shape[2:] not in ([(channels,)] if channels else [(), (1,)]):
        raise ValueError(f"a picture's shape is {list(pixels.shape)}, want [height, width{f', {channels}' * bool(channels)}]")
    if planar and (len(pixels) % 3 or pixels.shape[1] % 2):
        raise ValueError(f"a picture's shape is {list(pixels.shape)}, want [height * 3 / 2, width], both even")
    if planar or not pixels[0].flags.c_contiguous or pixels.strides[0] < pixels[0].size:
        pixels = np.ascontiguousarray(pixels)
    return pixels, name


def convert(value: Value) -> tuple[NDArray[np.uint8], int, tuple[int, ...], object]:
    """Returns the onnxc_frame elements of one picture or several, their count, the input's size, and what they point to."""
    several = isinstance(value, (list, tuple)) or isinstance(value, np.ndarray) and value.ndim == 4
    pictures: Any = value if several else [value]
    frames = [picture if isinstance(picture, Frame) else Frame(picture) for picture in pictures]
    elements, held = np.empty(len(frames) * _FRAME.size, np.uint8), []
    for i, frame in enumerate(frames):
        pixels, name = _pixels(frame)
        held.append(pixels)
        rows, width = pixels.shape[:2]
        stride = pixels.strides[0] if rows > 1 else pixels[0].size
        planes = (pixels.ctypes.data, (rows - 1) * stride + pixels[0].size, 0, 0, 0, 0)
        height = rows * 2 // 3 if name in ("nv12", "i420") else rows
        layout = (_FORMATS[name][0], width, height, stride, 0, frame.full_range, frame.bt709)
        placement = ctypes.addressof(frame._placement)
        _FRAME.pack_into(elements.data, i * _FRAME.size, *planes, placement, *(frame.crop or (0, 0, 0, 0)), *layout)
    sizes = {tuple(frame.input_size) for frame in frames if frame.input_size}
    if len(sizes) > 1:
        raise ValueError("the frames differ in input_size")
    return elements, len(frames), sizes.pop() if sizes else (), (frames, held)
