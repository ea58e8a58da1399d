"""Filling Numba's cache from several processes, since each compiles one kernel at a time."""

import inspect
import os
import pickle
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any, cast

from treecomp.support import jit
from treecomp.support.collector import collector_paused

type Signatures = dict[Callable[..., Any], set[tuple[Any, ...]]]  # They go by kernel.

_MOST_PROCESSES = 3  # With more, all would wait for the largest kernel.
_STARTING = 2_000  # A process starts in the time that so much bytecode takes to compile.


def has_empty_cache(kernel: Callable[..., Any]) -> bool:
    """Whether its folder has a cache, and nothing in it."""
    folder = jit.dispatcher(kernel).stats.cache_path
    return bool(folder) and not any(Path(folder).glob("*.nbi"))


def precompile(calls: Iterable[jit.Call], processes: int) -> None:
    """Only types reach the other processes. What fails here is compiled on first use."""
    import numba

    # In a frozen or embedding program, the executable is that program.
    if not Path(sys.executable or "").name.lower().startswith("python"):
        return
    signatures: Signatures = defaultdict(set)
    for kernel, arguments in calls:
        signatures[kernel].add(tuple(map(numba.typeof, arguments)))
    own, *others = _shares(signatures, min(processes, _MOST_PROCESSES))
    with ExitStack() as stack, suppress(Exception):
        started = [_start(share, stack) for share in others if share]
        _compile(own)
        for process in started:
            process.wait()


def _shares(signatures: Signatures, count: int) -> list[Signatures]:
    """The largest kernel goes first, each to the process that has least to do."""
    shares: list[Signatures] = [{} for _ in range(count)]
    loads = [0] + [_STARTING] * (count - 1)
    for kernel in sorted(signatures, key=_size, reverse=True):
        idlest = loads.index(min(loads))
        shares[idlest][kernel] = signatures[kernel]
        loads[idlest] += _size(kernel)
    return shares


def _size(function: Any) -> int:
    """A helper counts for each function that calls it, since each compiles a copy."""
    function = inspect.unwrap(function)
    return len(function.__code__.co_code) + sum(map(_size, jit.helpers_of(function).values()))


def _start(share: Signatures, stack: ExitStack) -> subprocess.Popen[bytes]:
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
    )
    stack.enter_context(process)
    stack.callback(process.kill)
    with cast(IO[bytes], process.stdin) as pipe:
        pickle.dump(share, pipe)
    return process


@collector_paused()
def _compile(share: Signatures) -> None:
    for kernel, signatures in share.items():
        for signature in signatures:
            jit.dispatcher(kernel).compile(signature)


if __name__ == "__main__":
    _compile(pickle.load(sys.stdin.buffer))
    os._exit(0)  # The learner is waiting, and there is nothing to tidy up.
