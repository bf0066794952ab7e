"""Models and streams."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import threading
import weakref
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Generic, NoReturn, TypedDict, TypeVar, cast

from ._errors import ClosedError, Error, InputError
from ._library import FOLDER, Description, Function, Functions, Inputs, Signature, whole_number
from ._tensors import Array, Port

if TYPE_CHECKING:
    from typing_extensions import Self

Outputs = TypeVar("Outputs")
StepOutputs = TypeVar("StepOutputs")


class Options(TypedDict, total=False):
    """What load takes. A number that is 0 or left out gives the default."""

    threads: int  # for all of the model's runs together; by default, one for each processor
    memory_limit: int  # bytes for each run
    max_runs: int  # that hold memory at once, while others wait
    max_batch: int  # the most items that share a run, for a model built with --batch
    weights: str | os.PathLike[str]  # a file in place of the package's, for a model whose weights are external
    mapped: bool  # map that file, so that processes share it; it must then not be written to


class _COptions(ctypes.Structure):
    _fields_ = (("memory_limit", ctypes.c_int64), ("weights_file", ctypes.c_char_p), ("threads", ctypes.c_int32))


def _need_batch(description: Description) -> None:
    if not description.batch:
        raise Error(f"{description.name} runs one item at a time; build it with --batch")


class _Handle:
    """Something that the library has made, which is destroyed by close, by a with statement, or as garbage."""

    def __init__(self, functions: Functions, create: str, destroy: str, *arguments: object) -> None:
        self._functions, self._handle = functions, ctypes.c_void_p()
        functions.call(create, *arguments, ctypes.byref(self._handle))
        self._destroy = weakref.finalize(self, functions[destroy], self._handle)
        # At exit, it would wait for the runs of daemon threads.
        self._destroy.atexit = False  # type: ignore[misc, unused-ignore]

    def close(self) -> None:
        """Frees the memory, after any runs under way. Later calls raise ClosedError."""
        self._destroy()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        # Loading it anew would not do: a pool whose worker fails to unpickle a task waits for ever.
        raise TypeError(f"a {type(self).__name__} cannot be pickled; call load in each process, as in a pool's initializer")


class Model(_Handle, Generic[Outputs, StepOutputs]):
    """A model, from load. Any number of threads may run it at once."""

    def __init__(self, description: Description, options: Options) -> None:
        for name in options.keys() - Options.__annotations__.keys():
            raise InputError(f"there is no option {name!r}; the options are {list(Options.__annotations__)}")
        weights, create = None, "create_mapped" if options.get("mapped") else "create_with_max_runs"
        if description.weights:
            weights = os.fsencode(options.get("weights") or FOLDER / description.weights)
        elif options.get("weights") or options.get("mapped"):
            raise InputError(f"the weights of {description.name} are embedded; build it with --weights external")
        limit = whole_number("memory_limit", options.get("memory_limit", 0), 63)
        c_options = _COptions(limit, weights, whole_number("threads", options.get("threads", 0), 31))
        arguments = [whole_number("max_runs", options.get("max_runs", 0), 31)]
        if max_batch := whole_number("max_batch", options.get("max_batch", 0), 31):
            _need_batch(description)
            create, arguments = "create_with_max_batch", [*arguments, max_batch, bool(options.get("mapped"))]
        functions = Functions(description)
        super().__init__(functions, create, "destroy", ctypes.byref(c_options), *arguments)
        self._description = description
        self._run = Function(functions, "run", "fetch", description.inputs, description.outputs, description.random)

    @property
    def inputs(self) -> tuple[Port, ...]:
        """What run takes."""
        return self._description.inputs

    @property
    def outputs(self) -> tuple[Port, ...]:
        """What run gives."""
        return self._description.outputs

    @property
    def backend(self) -> str:
        """The kernels that run on this processor, such as "avx512+vnni"."""
        name = self._functions.text("backend", self._handle)
        if name is None:
            raise ClosedError(self._functions.text("last_error"))
        return name

    @property
    def weights_hash(self) -> str | None:
        """The SHA-256 of the ONNX model that swappable weights come from, and otherwise None."""
        if not self._description.swappable:
            return None
        digits = ctypes.create_string_buffer(65)
        self._functions.call("weights_hash", self._handle, digits)
        return digits.value.decode()

    def run(self, inputs: Inputs, *, seed: int | None = None) -> Outputs:
        """Returns new arrays, by ONNX name. The same seed gives a model the same random numbers."""
        return cast(Outputs, self._run(self._handle, inputs, seed))

    def run_all(self, items: Sequence[Inputs], *, seeds: Sequence[int] | None = None) -> list[Outputs]:
        """Is run for items of any shapes, which share the reading of the weights. If some fail, a BatchError has the rest."""
        _need_batch(self._description)
        return cast(list[Outputs], self._run.call_all("run_all", self._handle, items, seeds))

    def step_all(
        self, streams: Sequence[Stream[StepOutputs]], items: Sequence[Inputs], *, seeds: Sequence[int] | None = None
    ) -> list[StepOutputs]:
        """Is run_all for a step of each of the model's streams."""
        _need_batch(self._description)
        if len(streams) != len(items) or len(set(streams)) != len(items) or any(s._model is not self for s in streams):
            raise InputError(f"want a different stream of this model for each of the {len(items)} items")
        if not streams:
            return []
        with contextlib.ExitStack() as claims:
            handles = (ctypes.c_void_p * len(streams))(*(claims.enter_context(s._claimed()) for s in streams))
            return cast(list[StepOutputs], self._step.call_all("stream_step_all", self._handle, items, seeds, handles))

    def stream(self) -> Stream[StepOutputs]:
        """Returns a stream at its start."""
        if not self._description.state:
            raise Error(f"{self._description.name} has no state; build it with --state IN=OUT")
        return Stream(self, "stream_create", self._handle)

    @functools.cached_property
    def _step(self) -> Function:
        d = self._description
        return Function(self._functions, "stream_step", "stream_fetch", d.step_inputs, d.step_outputs, d.random)

    def __repr__(self) -> str:
        return f"<Model {self._description.name}>"


class Stream(_Handle, Generic[StepOutputs]):
    """Feeds a model's state back from step to step. It belongs to one thread at a time."""

    def __init__(self, model: Model[Any, StepOutputs], create: str, source: ctypes.c_void_p) -> None:
        super().__init__(model._functions, create, "stream_destroy", source)
        self._model, self._in_use = model, threading.Lock()

    def _claim(self) -> None:
        # It does not wait: steps in no settled order are a mistake, and a fork could leave the lock held.
        if not self._in_use.acquire(blocking=False):
            raise Error("another thread is using the stream; give each its own")

    @contextlib.contextmanager
    def _claimed(self) -> Iterator[ctypes.c_void_p]:
        self._claim()
        try:
            yield self._handle
        finally:
            self._in_use.release()

    def step(self, inputs: Inputs, *, seed: int | None = None) -> StepOutputs:
        """Is Model.run without the state's inputs and outputs. A step that fails leaves the stream as it was."""
        self._claim()  # a context manager would add a microsecond
        try:
            return cast(StepOutputs, self._model._step(self._handle, inputs, seed))
        finally:
            self._in_use.release()

    def reset(self) -> None:
        """Returns to the start."""
        with self._claimed() as handle:
            self._functions.call("stream_reset", handle)

    @property
    def length(self) -> int:
        """The positions in the state that grows, or 0 if none does."""
        length = ctypes.c_size_t()
        with self._claimed() as handle:
            self._functions.call("stream_len", handle, ctypes.byref(length))
        return length.value

    def truncate(self, length: int) -> None:
        """Keeps the first positions, in constant time."""
        with self._claimed() as handle:
            self._functions.call("stream_truncate", handle, ctypes.c_size_t(whole_number("length", length, 31)))

    def clone(self) -> Stream[StepOutputs]:
        """Returns an independent stream at the same point."""
        with self._claimed() as handle:
            return Stream(self._model, "stream_clone", handle)

    def state(self) -> dict[str, Array]:
        """Returns a copy of the state, by input. What the first step has yet to set or shape is left out."""
        signature = Signature((), self._model._description.state, False)
        members = signature.output_struct()
        with self._claimed() as handle:
            self._functions["stream_get_state"](handle, members, None)  # for the sizes; the next call fails if this did
            buffers = signature.enlarge(members)
            self._functions.call("stream_get_state", handle, members, None)
        return cast(dict[str, Array], signature.take(members, buffers, partial=True))

    def set_state(self, state: Inputs) -> None:
        """Copies in a state, as state gives it. After an error the stream is unchanged."""
        signature = Signature(self._model._description.state, (), False)
        members = signature.input_struct()
        held = signature.put(members, state, None, partial=True)
        with self._claimed() as handle:
            self._functions.call("stream_set_state", handle, members, None)
        del held
