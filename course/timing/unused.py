"""`python -m course.timing.unused FOLDER`: fail on recordings that no notebook asked for.

FOLDER is what COURSE_AUDIT named while the notebooks ran.
"""

import sys
from pathlib import Path

from course.backend import audit
from course.timing import recordings


def unused(folder: Path) -> list[str]:
    wanted = audit.read(folder, "recordings")
    return [
        f"{path.name}: no notebook asks for {entry['what']}"
        for path in sorted(recordings.FOLDER.glob("*.json"))
        for section in recordings.read(path).values()
        for key, entry in section.items()
        if key not in wanted
    ]


if __name__ == "__main__":
    if stale := unused(Path(sys.argv[1])):
        sys.exit("\n".join([*stale, "These recordings are stale. Run `course record` on a GPU."]))
    print(f"All {len(recordings.entries())} recordings are in use.")
