"""One notebook to be marked, and what comes back. Both are plain data."""

import hashlib
import json
import sys
from dataclasses import asdict, dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from course.checking import Verdict
from course.grading.archives import is_clutter
from course.grading.confinement import PACKAGE, Confinement
from course.grading.processes import Limits


@dataclass(frozen=True)
class Settings:
    seed: int
    checks: str | None = None  # the instructor's own folder
    limits: Limits = field(default_factory=Limits)
    confinement: Confinement = field(default_factory=Confinement)


@dataclass(frozen=True)
class Job:
    lesson: str
    cells: list[str]
    modules: dict[str, str]  # Python files that were handed in beside the notebook
    settings: Settings
    judges: str  # `fingerprint` on the instructor's machine

    @property
    def key(self) -> str:
        """Differs whenever the marks might."""
        settings = self.settings
        libraries = sys.version_info[:2], version("numpy"), version("numba")
        rules = settings.seed, asdict(settings.limits), settings.confinement.kind
        parts = self.lesson, self.cells, self.modules, self.judges, libraries, rules
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Job":
        given = data["settings"]
        confinement = Confinement(
            given["confinement"]["kind"], tuple(given["confinement"]["secrets"])
        )
        settings = Settings(given["seed"], given["checks"], Limits(**given["limits"]), confinement)
        return cls(**{**data, "settings": settings})


@dataclass
class Result:
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    doubts: dict[str, str] = field(default_factory=dict)  # by exercise: why a person must look
    remarks: list[str] = field(default_factory=list)  # cells that failed
    lasting: bool = True  # False if the machine was at fault, so that a rerun tries again

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Result":
        verdicts = {name: Verdict.from_dict(each) for name, each in data["verdicts"].items()}
        return cls(**{**data, "verdicts": verdicts})


def fingerprint(checks: str | None) -> str:
    """A digest of the code that decides marks."""
    own = Path(checks).rglob("*") if checks else []
    return _package_digest() + _digest(Path(checks or ""), sorted(own))


@cache
def _package_digest() -> str:
    return _digest(PACKAGE, sorted(PACKAGE.rglob("*.py")))


def _digest(root: Path, files: list[Path]) -> str:
    digest = hashlib.sha256()
    for file in files:
        name = file.relative_to(root)
        if file.is_file() and not is_clutter(name):
            digest.update(name.as_posix().encode() + b"\0" + file.read_bytes())
    return digest.hexdigest()[:16]
