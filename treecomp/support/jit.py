"""Kernels: loops that run as plain Python on small jobs, and compiled by Numba on the rest."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")

# Kernels are compiled once a process has asked them to visit this many cells in all. Up to here,
# plain Python takes about two seconds, and compiling for the first time would take far longer.
COMPILE_AFTER_CELLS = 120_000
_FEWEST_CELLS_FOR_THREADS = 100_000
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}

_cells_so_far = 0
_unregistered: list[tuple[Callable[..., Any], bool]] = []
_lock = threading.Lock()


def expect(cells: int) -> None:
    """Announce a job by its size."""
    global _cells_so_far
    _cells_so_far += cells


def kernel(function: Function, allocates: bool = False) -> Function:
    """It may neither make nor return an array, which spares compiling reference counts."""

    @wraps(function)
    def run(*arguments: Any) -> Any:
        if _cells_so_far < COMPILE_AFTER_CELLS:
            return function(*arguments)
        compiled = _dispatcher(function, allocates)
        try:
            return compiled(*arguments)
        except MemoryError:
            raise
        except Exception:  # Kernels raise nothing else, so Numba's cache is damaged.
            compiled.recompile()
            return compiled(*arguments)

    return cast(Function, run)


def allocating_kernel(function: Function) -> Function:
    return kernel(function, allocates=True)


def helper(function: Function) -> Function:
    """Mark a function that kernels call. It is compiled without reference counts, which cost
    more than most helpers' work, so it may neither make nor return an array."""
    _unregistered.append((function, False))
    return function


def allocating_helper(function: Function) -> Function:
    _unregistered.append((function, True))
    return function


@cache
def _dispatcher(function: Callable[..., Any], allocates: bool) -> Any:
    import numba
    from numba.extending import register_jitable

    with _lock:
        while _unregistered:
            callee, own = _unregistered.pop()
            register_jitable(**_OPTIONS, _nrt=own, forceinline=not own)(callee)
    try:
        return numba.njit(function, **_OPTIONS, _nrt=allocates, nogil=True, cache=True)
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
        return numba.njit(function, **_OPTIONS, _nrt=allocates, nogil=True)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    """Threads for kernels, which release the GIL."""

    def __init__(self, threads: int | None = None) -> None:
        self.threads = min(threads or cores(), 256)
        self._pool = ThreadPoolExecutor(self.threads) if self.threads > 1 else None

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def map(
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
