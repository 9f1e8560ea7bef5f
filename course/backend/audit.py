"""Notes that a test run leaves for later checks, so that no notebook has to run twice.

COURSE_AUDIT names the folder. Each note is a file, so processes need no lock.
"""

import json
import os
from pathlib import Path
from typing import Any

VARIABLE = "COURSE_AUDIT"


def note(topic: str, key: str, value: Any) -> None:
    if folder := os.environ.get(VARIABLE):
        path = Path(folder, topic, f"{key}.json")
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_suffix(f".{os.getpid()}")
            draft.write_text(json.dumps(value), encoding="utf-8")
            draft.replace(path)


def read(folder: Path, topic: str) -> dict[str, Any]:
    paths = sorted(Path(folder, topic).glob("*.json"))
    return {path.stem: json.loads(path.read_bytes()) for path in paths}
