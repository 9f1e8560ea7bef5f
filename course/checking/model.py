"""What an exercise is. `course.checking.spec` has the short ways to write one."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from course.checking.cases import Case

Kind = Literal["kernel", "host", "function", "value", "written"]
Maker = Callable[[np.random.Generator, Any], Case]

PUBLIC_SEED = 0
DEFAULT_STEPS = 2_000_000


@dataclass(frozen=True)
class Limit:
    """One line of a budget: a counter, perhaps divided by another, against a bound."""

    counter: str | Callable[[Any], float]
    bound: float
    is_ceiling: bool
    per: str | None = None
    label: str = ""
    advice: str = ""


@dataclass(frozen=True)
class Cases:
    """A maker of cases, and the sizes to call it with."""

    exercise: str
    make: Maker
    sizes: Sequence[Any]

    def draw(self, seed: int) -> Iterator[Case]:
        for number, size in enumerate(self.sizes):
            rng = np.random.default_rng([zlib.crc32(self.exercise.encode()), abs(seed), number])
            yield self.make(rng, _choose(rng, size))


def _choose(rng: np.random.Generator, size: Any) -> Any:
    if isinstance(size, range):
        return size[rng.integers(len(size))]
    return tuple(_choose(rng, part) for part in size) if isinstance(size, tuple) else size


@dataclass(frozen=True)
class Exercise:
    name: str
    kind: Kind
    variable: str  # what the notebook calls the answer; empty for a written one
    marks: dict[str, int]  # by tier, in order: output, hazards, budget (or just: written)
    cases: Cases | None = None
    hints: Sequence[str] = ()
    budget: Sequence[Limit] = ()
    rubric: Sequence[tuple[int, str]] = ()
    tolerance: float = 1e-4
    picture: str | Callable[..., Any] | None = None
    picture_size: Any = None
    allow_host_work: bool = False
    allow_one_thread: bool = False
    needs: Sequence[str] = ()  # optional modules without which no answer can run
    steps: int = DEFAULT_STEPS  # simulated work allowed for each case
    lesson: str = ""  # from the spec's file name: lesson_06.py gives "06"
    private_cases: Sequence[Cases] = field(default=())

    @property
    def possible(self) -> int:
        return sum(self.marks.values())

    def is_set_in(self, notebook_stem: str) -> bool:
        """Whether a notebook of this name, such as "06_coalescing", is the exercise's."""
        return notebook_stem == self.lesson or notebook_stem.startswith(f"{self.lesson}_")
