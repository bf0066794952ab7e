"""Calls the C library. ctypes releases the GIL for each call."""

from __future__ import annotations

import ctypes
import functools
import operator
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import _tensors
from ._errors import BatchError, ClosedError, Error, ForkError, InputError, LimitError
from ._frames import Value
from ._tensors import TENSOR_BYTES, Array, Members, Output, Port

Inputs = Mapping[str, Value]

FOLDER = Path(__file__).resolve().parent

TOO_SMALL, _FORKED = 5, 6
_ERRORS = {2: InputError, 3: LimitError, 4: ClosedError}
_POINTER = struct.Struct("P")


@dataclass(frozen=True)
class Description:
    """What onnxc knows of a model."""

    name: str
    library: str
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    step_inputs: tuple[Port, ...] = ()
    step_outputs: tuple[Port, ...] = ()
    state: tuple[Port, ...] = ()
    weights: str | None = None
    swappable: bool = False
    random: bool = False
    batch: bool = False


@functools.cache
def _open(name: str) -> ctypes.CDLL:
    """Loads the library. That waits for the first model, so that a process may still fork after the import."""
    return ctypes.CDLL(str(FOLDER / name))


class Functions:
    """The C functions of one model."""

    def __init__(self, description: Description) -> None:
        self._library, self._prefix = _open(description.library), description.name + "_"

    def __getitem__(self, name: str) -> Callable[..., int]:
        function: Callable[..., int] = getattr(self._library, self._prefix + name)
        return function

    def text(self, name: str, *arguments: object) -> str | None:
        """Calls a function that returns a C string."""
        function = getattr(self._library, self._prefix + name)
        function.restype = ctypes.c_char_p
        text: bytes | None = function(*arguments)
        return None if text is None else text.decode(errors="replace")

    def error(self, status: int) -> Error:
        """Returns the exception for this thread's last failure."""
        if status == _FORKED:
            return ForkError(
                "a model cannot run in a process that was forked after one was loaded; load models only in the workers, "
                'or start those with multiprocessing.get_context("spawn") or "forkserver"'
            )
        return _ERRORS.get(status, Error)(self.text("last_error"))

    def call(self, name: str, *arguments: object) -> None:
        """Calls a function that returns a status."""
        if status := self[name](*arguments):
            raise self.error(status)


def whole_number(name: str, value: int, bits: int) -> int:
    """Refuses a value that ctypes would cut short without a word."""
    try:
        if 0 <= operator.index(value) < 1 << bits:
            return operator.index(value)
    except TypeError:
        pass
    raise InputError(f"{name} is {value!r}, want a whole number from 0 to {(1 << bits) - 1}")


class Signature:
    """Fills and reads the structs of inputs and outputs that a C function takes."""

    def __init__(self, inputs: tuple[Port, ...], outputs: tuple[Port, ...], random: bool) -> None:
        self._inputs = [(i * TENSOR_BYTES, port) for i, port in enumerate(inputs)]
        self._outputs = [(i * TENSOR_BYTES, port) for i, port in enumerate(outputs)]
        self._names = dict.fromkeys(port.name for port in inputs).keys()
        self._random = random
        self.input_struct = ctypes.c_char * max(len(inputs) * TENSOR_BYTES + random * _POINTER.size, 1)
        self.output_struct = ctypes.c_char * max(len(outputs) * TENSOR_BYTES, 1)
        # Outputs are expected to have the shapes that they last had, so the model usually writes them in place.
        self._shapes: list[tuple[int, ...]] = [(0,)] * len(outputs)

    def put(self, members: Members, values: Inputs, seed: int | None, partial: bool = False) -> object:
        """Fills a struct of inputs. What it returns must outlive the call."""
        if type(values) is not dict or values.keys() != self._names:
            self._check_names(values, partial)
        held = [
            _tensors.put_input(members, offset, port, values[port.name])
            for offset, port in self._inputs
            if port.name in values
        ]
        if seed is not None:
            generator = (ctypes.c_uint64 * 2)(whole_number("seed", seed, 64), 0)
            held.append(generator)
            if self._random:
                _POINTER.pack_into(members, len(self._inputs) * TENSOR_BYTES, ctypes.addressof(generator))
        return held

    def _check_names(self, values: Inputs, partial: bool) -> None:
        if not isinstance(values, Mapping):
            raise InputError(f"got {type(values).__name__}, want a dict of the inputs {list(self._names)}")
        for name in values:
            if name not in self._names:
                raise InputError(f"there is no input {name!r}; the inputs are {list(self._names)}")
        for name in self._names:
            if name not in values and not partial:
                raise InputError(f"input {name!r} is missing")

    def offer(self, members: Members) -> list[Array]:
        """Fills a struct of outputs with buffers of the likely sizes."""
        return [_tensors.offer(members, *output, shape) for output, shape in zip(self._outputs, self._shapes)]

    def enlarge(self, members: Members) -> list[Array]:
        """Fills a struct of outputs with buffers of the sizes that a call has put there."""
        return [_tensors.offer(members, at, port, _tensors.shape_at(members, at)) for at, port in self._outputs]

    def take(self, members: Members, buffers: list[Array], partial: bool = False) -> dict[str, Output]:
        """Returns the outputs that a call has written. A state is partial: some may be unset."""
        shapes = self._shapes = [_tensors.shape_at(members, offset) for offset, _ in self._outputs]
        return {
            port.name: _tensors.output(port, buffer, shape)
            for (offset, port), buffer, shape in zip(self._outputs, buffers, shapes)
            if not partial or _tensors.is_set(members, offset)
        }


class Function(Signature):
    """A C function from inputs to outputs, and the one that fetches those that did not fit."""

    def __init__(
        self, functions: Functions, call: str, fetch: str, inputs: tuple[Port, ...], outputs: tuple[Port, ...], random: bool
    ) -> None:
        super().__init__(inputs, outputs, random)
        self._functions, self._call, self._fetch = functions, functions[call], functions[fetch]
        self._fetch_arguments = (None,) if random and fetch == "fetch" else ()  # a generator, which no later run needs

    def __call__(self, handle: ctypes.c_void_p, values: Inputs, seed: int | None) -> dict[str, Output]:
        inputs, outputs = self.input_struct(), self.output_struct()
        held = self.put(inputs, values, seed)
        buffers = self.offer(outputs)
        status = self._call(handle, inputs, outputs)
        del held
        if status == TOO_SMALL:
            buffers = self.enlarge(outputs)
            status = self._fetch(handle, outputs, *self._fetch_arguments)
        if status:
            raise self._functions.error(status)
        return self.take(outputs, buffers)

    def call_all(
        self, call: str, model: ctypes.c_void_p, items: Sequence[Inputs], seeds: Sequence[int] | None, *streams: object
    ) -> list[dict[str, Output]]:
        """Calls a function of many items. One that Python cannot pass on is an InputError, and then none runs."""
        if seeds is not None and len(seeds) != len(items):
            raise InputError(f"there are {len(seeds)} seeds for {len(items)} items")
        inputs, outputs, held = (self.input_struct * len(items))(), (self.output_struct * len(items))(), []
        for i, values in enumerate(items):
            try:
                held.append(self.put(inputs[i], values, None if seeds is None else seeds[i]))
            except InputError as error:
                raise InputError(f"item {i}: {error}") from None
        each = list(outputs)
        buffers = [self.offer(members) for members in each]
        status = self._functions[call](model, ctypes.c_size_t(len(items)), *streams, inputs, outputs)
        if status == 0:
            return [self.take(*item) for item in zip(each, buffers)]
        failure = self._functions.error(status)
        if not str(failure).startswith("item "):  # the whole call was refused
            raise failure
        results = [self._finish(model, i, *item) for i, item in enumerate(zip(each, buffers))]
        if status != TOO_SMALL:
            raise BatchError(str(failure), list(results))
        return [result for result in results if not isinstance(result, Error)]  # which is all of them

    def _finish(self, model: ctypes.c_void_p, i: int, members: Members, buffers: list[Array]) -> dict[str, Output] | Error:
        """Returns how an item ended, after fetching any outputs that did not fit."""
        item, index = self._functions["item"], ctypes.c_size_t(i)
        status = item(model, index, None)
        if status == TOO_SMALL:
            buffers = self.enlarge(members)
            status = item(model, index, members)
        return self._functions.error(status) if status else self.take(members, buffers)
