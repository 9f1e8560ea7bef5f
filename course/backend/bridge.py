"""Simulate on a machine whose `cuda` is the real one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any

import numpy as np
from numba import cuda

from course.backend import compiler, crossing
from course.backend.hooks import state
from course.simulator import cuda as simulated
from course.simulator import signatures
from course.simulator.arrays import allocate
from course.simulator.errors import KernelError
from course.simulator.events import Launch, Observer, Transfer, announce, observers
from course.simulator.kernel import Kernel
from course.simulator.nesting import map_leaves

_REAL_API = {name: getattr(cuda, name) for name in simulated.HOST_API if hasattr(cuda, name)}

_depth = 0
_lock = Lock()


@contextmanager
def simulating() -> Iterator[None]:
    _deepen(1)
    try:
        yield
    finally:
        _deepen(-1)


def _deepen(step: int) -> None:
    global _depth
    with _lock:
        _depth += step
        state.simulated_launch = _launch if _depth else None
        state.on_copy = _announce if _depth else None
        state.lend_arrays = crossing.lend_to_gpu
        for name, real in _REAL_API.items():
            setattr(cuda, name, getattr(simulated, name) if _depth else real)


def twin(dispatcher: Any) -> Kernel:
    """The same kernel for the simulator. It is kept, since it holds what has been compiled."""
    if "_course_twin" not in vars(dispatcher):
        declared = signatures.declared(dispatcher)
        dispatcher._course_twin = Kernel(dispatcher.py_func, declared, **dispatcher.targetoptions)
    return dispatcher._course_twin


def _launch(dispatcher: Any, configure: Callable[[Kernel], Any], args: tuple[Any, ...]) -> None:
    with crossing.lend_to_simulator(args) as lent:
        configure(twin(dispatcher))(*lent)


def _announce(direction: Any, nbytes: int) -> None:
    announce("transferred", Transfer(direction, nbytes))


class _Accepted(Exception):
    pass


class _StopAtStart(Observer):
    def launch_started(self, launch: Launch) -> None:
        raise _Accepted


def explain(dispatcher: Any, settings: Any, args: tuple[Any, ...] | None) -> KernelError | None:
    """Why the simulator would refuse this launch, if it would. Nothing is run.

    With no `args`, only the settings are in question.
    """
    observers.insert(0, stop := _StopAtStart())
    try:
        twin(dispatcher)[settings](*map_leaves(_stand_in, args or ()))
    except KernelError as error:
        # What only the simulator lacks is not why the GPU refused.
        if "The simulator" not in str(error) and (args is not None or error.line is None):
            return error
    except _Accepted:
        pass
    finally:
        observers.remove(stop)
    return None


def _stand_in(value: Any) -> Any:
    """A tiny simulated array of the same type, with no copy from the GPU."""
    tiny = compiler.specimen(crossing.as_gpu_array(value))
    if not isinstance(tiny, np.ndarray):
        return tiny
    return allocate(tiny.shape, tiny.dtype, strides=tiny.strides)
