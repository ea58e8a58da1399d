"""Kernels: loops that run as plain Python on small jobs, and compiled by Numba on the rest."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from itertools import count
from types import FunctionType
from typing import Any, cast

type Call = tuple[Callable[..., Any], tuple[Any, ...]]  # It is a kernel, and its arguments.

# Kernels are compiled once a process has asked them to visit this many cells in all. Up to here,
# plain Python takes a second or two, and compiling for the first time would take longer.
COMPILE_AFTER_CELLS = 50_000
_FEWEST_CELLS_FOR_THREADS = 100_000

_cells_so_far = 0
_lock = threading.Lock()
_helpers: dict[Callable[..., Any], dict[str, bool]] = {}
_listeners: list[Callable[[str], None]] = []
_allocating: set[Callable[..., Any]] = set()
_rehearsed: ContextVar[list[Call] | None] = ContextVar("rehearsed", default=None)


def expect(cells: int) -> None:
    """Announce a job by its size."""
    global _cells_so_far
    _cells_so_far += cells


def is_compiling() -> bool:
    return _cells_so_far >= COMPILE_AFTER_CELLS


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """It may neither make nor return an array, which spares compiling reference counts."""

    @wraps(function)
    def run(*arguments: Any) -> Any:
        if (calls := _rehearsed.get()) is not None:
            calls.append((run, arguments))
        if calls is not None or not is_compiling():
            return function(*arguments)
        compiled = dispatcher(run)
        try:
            return compiled(*arguments)
        except MemoryError:
            raise
        except Exception:  # Kernels raise nothing else, so Numba's cache is damaged.
            compiled.recompile()
            return compiled(*arguments)

    return cast(Function, run)


def allocating_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    _allocating.add(function)
    return kernel(function)


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a function that kernels call. It may neither make nor return an array."""
    _helpers[function] = {"_nrt": False, "forceinline": True}
    return function


def allocating_helper[Function: Callable[..., Any]](function: Function) -> Function:
    _helpers[function] = {"_nrt": True}
    return function


def dispatcher(kernel: Any) -> Any:
    with _lock:  # Two threads that import Numba at once can deadlock.
        return _dispatcher(kernel.__wrapped__)


def helpers_of(function: Any) -> dict[str, Any]:
    names = ((name, function.__globals__.get(name)) for name in function.__code__.co_names)
    return {name: own for name, own in names if isinstance(own, FunctionType) and own in _helpers}


@contextmanager
def rehearsing() -> Iterator[list[Call]]:
    """Meanwhile, this thread's kernels run as plain Python, and their calls are listed."""
    calls: list[Call] = []
    with _rehearsed.set(calls):
        yield calls


@contextmanager
def reporting(tell: Callable[[str], None]) -> Iterator[None]:
    """Meanwhile, `tell` gets a line for each function that is not in Numba's cache."""
    _listeners.append(tell)
    try:
        yield
    finally:
        _listeners.remove(tell)


@cache
def _listen() -> None:
    from numba.core import event

    steps = count(1)

    class Teller(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            line = f"Compiling the learner for this machine, once: step {next(steps)}"
            for tell in _listeners:
                tell(line)

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", Teller())


@cache
def _dispatcher(function: Callable[..., Any]) -> Any:
    _listen()
    allocates = function in _allocating
    try:
        return _jitted(function, _nrt=allocates, nogil=True, cache=True)
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
        return _jitted(function, _nrt=allocates, nogil=True)


@cache
def _jitted(function: Any, **options: bool) -> Any:
    """A copy that calls compiled helpers. The function itself goes on calling plain ones."""
    import numba

    names = dict(function.__globals__)
    for name, callee in helpers_of(function).items():
        names[name] = _jitted(callee, no_cpython_wrapper=True, **_helpers[callee])
    copy = FunctionType(function.__code__, names)
    return numba.njit(copy, error_model="numpy", no_cfunc_wrapper=True, **options)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    """Threads for kernels, which release the GIL."""

    def __init__(self, threads: int | None = None) -> None:
        self.threads = min(threads or cores(), 256)
        self._pool = ThreadPoolExecutor(self.threads) if self.threads > 1 else None

    def __enter__(self) -> Workers:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item], work: int
    ) -> list[Result]:
        """`work` counts cells. For few of them, handing over costs more than it saves."""
        if self._pool is None or work < _FEWEST_CELLS_FOR_THREADS:
            return [function(item) for item in items]
        return list(self._pool.map(function, items))

    def stripe(self, kernel: Callable[..., None], work: int, *arguments: Any) -> None:
        """Run kernel(first, stride, ...) so that together the calls visit every index."""
        stride = 1 if work < _FEWEST_CELLS_FOR_THREADS else self.threads
        self.map(lambda first: kernel(first, stride, *arguments), range(stride), work)
