"""Kernels: loops that run as plain Python on small jobs, and compiled by Numba on the rest."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")

_LOAD_SECONDS = 0.5  # to import Numba and load kernels that it has cached
_unregistered: list[tuple[Callable[..., Any], bool]] = []
_lock = threading.Lock()


def helper(function: Function) -> Function:
    """Mark a function that kernels call. It is compiled without reference counts, which cost
    more than most helpers' work, so it may neither make nor return an array."""
    _unregistered.append((function, False))
    return function


def allocating_helper(function: Function) -> Function:
    _unregistered.append((function, True))
    return function


class Kernels:
    """A group of kernels that stays interpreted until that has cost as much as compiling would."""

    def __init__(self, compile_seconds: float) -> None:
        self.compile_seconds = compile_seconds
        self.compiled = False
        self._spent = 0.0
        self._functions: list[Callable[..., Any]] = []

    def __call__(self, function: Function) -> Function:
        self._functions.append(function)

        @wraps(function)
        def run(*arguments: Any) -> Any:
            return (_dispatcher(function) if self.compiled else function)(*arguments)

        return cast(Function, run)

    def expect(self, seconds: float) -> None:
        """Announce a job by the time that it would take interpreted."""
        again, self._spent = self._spent > 0, self._spent + seconds
        if not self.compiled:
            worth_loading = self._spent > _LOAD_SECONDS or (again and seconds > 0.002)
            self.compiled = self._spent > self.compile_seconds or (worth_loading and self._cached())

    def _cached(self) -> bool:
        function = self._functions[0]
        folder = _dispatcher(function).stats.cache_path
        return bool(folder) and any(Path(folder).glob(f"*.{function.__name__}-*.nbi"))


@cache
def _dispatcher(function: Callable[..., Any]) -> Any:
    import numba
    from numba.extending import register_jitable

    with _lock:
        while _unregistered:
            callee, allocates = _unregistered.pop()
            register_jitable(error_model="numpy", _nrt=allocates, forceinline=not allocates)(callee)
    try:
        return numba.njit(function, nogil=True, error_model="numpy", cache=True)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return numba.njit(function, nogil=True, error_model="numpy")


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
        if self._pool is None or work < 100_000:
            return [function(item) for item in items]
        return list(self._pool.map(function, items))

    def stripe(self, kernel: Callable[..., None], work: int, *arguments: Any) -> None:
        """Run kernel(first, stride, ...) so that together the calls visit every index."""
        stride = 1 if work < 100_000 else self.threads
        self.map(
            lambda first: kernel(first, stride, *arguments), range(stride), work * (stride > 1)
        )
