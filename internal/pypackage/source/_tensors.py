"""Converts between NumPy arrays and the C library's onnxc_tensor."""

from __future__ import annotations

import ctypes
import functools
import math
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _frames
from ._errors import InputError
from ._frames import Value

Array = NDArray[Any]
Output = Array | list[dict[Any, float]]
Members = ctypes.Array[ctypes.c_char]  # a C struct of tensors

MAX_RANK = 32


@functools.cache
def _layout(rank: int) -> struct.Struct:
    """Returns that of data, count, capacity, rank and shape."""
    return struct.Struct(f"PNNn{rank}n")


TENSOR_BYTES = _layout(MAX_RANK).size
_HEAD = _layout(0)
_C_STRING = np.dtype((np.uintp, 2))  # an address and a length


@dataclass(frozen=True)
class Port:
    """An input or output of a model."""

    name: str
    dtype: np.dtype[Any]  # object for strings
    shape: str  # for people, as in "[batch, 3]"
    rank: int
    keys: tuple[str, ...] | tuple[int, ...] | None = None  # of a ZipMap
    narrow: str | None = None  # the model's own type, such as "float16", where dtype is wider
    pictures: bool = False  # it takes those, which the model resizes to shape

    @functools.cached_property
    def is_numbers(self) -> bool:
        """Whether an array of dtype is just what the library takes."""
        return not self.pictures and not self.dtype.hasobject


def _is_plain(value: object) -> bool:
    """Tells whether a value is Python's own, and so has no element type that a conversion could lose."""
    return isinstance(value, (list, tuple, int, float, str, bytes)) and not isinstance(value, np.generic)


def _numbers(port: Port, value: ArrayLike) -> Array:
    """Returns a value as an aligned, row-major array of the port's type, or refuses it."""
    array = np.asarray(value)
    if _is_plain(value):
        suitable = {"f": "iuf", "b": "b"}.get(port.dtype.kind, "iu")
        if array.size > 0 and array.dtype.kind in suitable and port.dtype.kind in "iu":
            limits = np.iinfo(port.dtype)
            if int(array.min()) < limits.min or int(array.max()) > limits.max:
                raise ValueError(f"a value does not fit {port.dtype}")
        accepted = array.size == 0 or array.dtype.kind in suitable
    else:
        accepted = array.dtype.name in (port.dtype.name, port.narrow)
    if not accepted:
        raise ValueError(f"the elements are {array.dtype}, want {port.dtype}")
    return np.require(array, port.dtype, ("C", "A"))


def _strings(value: ArrayLike) -> tuple[Array, int, tuple[int, ...], Array]:
    """Returns a value's onnxc_string elements, their count, its shape, and the text that they point into."""
    array = np.asarray(value, object)
    encoded = []
    for element in array.ravel().tolist():
        if not isinstance(element, (str, bytes)):
            raise TypeError(f"an element is {type(element).__name__}, want str")
        encoded.append(element.encode(errors="surrogateescape") if isinstance(element, str) else element)
    text = np.frombuffer(b"".join(encoded), np.uint8)
    elements = np.empty(len(encoded), _C_STRING)
    lengths = elements[:, 1]
    lengths[:] = [len(element) for element in encoded]
    elements[:, 0] = lengths.cumsum() - lengths + np.uintp(text.ctypes.data)
    return elements, array.size, array.shape, text


def _converted(port: Port, value: Any) -> tuple[Array, int, tuple[int, ...], object]:
    """Returns a value's elements as C takes them, their count, its shape, and any other memory that they point to."""
    if port.pictures:
        return _frames.convert(value)
    if port.dtype.hasobject:
        return _strings(value)
    array = _numbers(port, value)
    return array, array.size, array.shape, None


def put_input(members: Members, offset: int, port: Port, value: Value) -> object:
    """Points a tensor at a value, in place if it can. What it returns must outlive the tensor."""
    try:
        if type(value) is np.ndarray and value.dtype == port.dtype and value.flags.carray and port.is_numbers:
            elements, count, shape, held = value, value.size, value.shape, None
        else:
            elements, count, shape, held = _converted(port, value)
        if len(shape) != port.rank and not port.pictures:
            raise ValueError(f"shape is {list(shape)}, want {port.shape}")
        _layout(len(shape)).pack_into(members, offset, elements.ctypes.data, count, 0, len(shape), *shape)
    except (TypeError, ValueError, struct.error) as error:  # NumPy's too, as for uneven lists
        raise InputError(f"input {port.name!r}: {error}") from None
    return elements, held


def offer(members: Members, offset: int, port: Port, shape: tuple[int, ...]) -> Array:
    """Points an output's tensor at a new buffer for this shape."""
    buffer = np.empty(shape, _C_STRING if port.dtype.hasobject else port.dtype)
    _HEAD.pack_into(members, offset, buffer.ctypes.data, 0, math.prod(shape), 0)
    return buffer


def shape_at(members: Members, offset: int) -> tuple[int, ...]:
    """Returns the shape that a call has given an output."""
    return _layout(_HEAD.unpack_from(members, offset)[3]).unpack_from(members, offset)[4:]


def is_set(members: Members, offset: int) -> bool:
    """Tells whether a tensor of a state has a rank or elements."""
    _, count, _, rank = _HEAD.unpack_from(members, offset)
    return bool(count or rank)


def output(port: Port, buffer: Array, shape: tuple[int, ...]) -> Output:
    """Returns the output that lies at the start of a buffer from offer."""
    if port.dtype.hasobject:
        elements = buffer.reshape(-1, 2)[: math.prod(shape)].tolist()
        texts = [ctypes.string_at(data, length).decode(errors="surrogateescape") for data, length in elements]
        return np.array(texts, object).reshape(shape)
    if buffer.shape != shape:  # a view would keep the rest of the buffer alive
        buffer = buffer.reshape(-1)[: math.prod(shape)].reshape(shape).copy()
    if port.keys is None:
        return buffer
    return [dict(zip(port.keys, row, strict=True)) for row in buffer.tolist()]
