"""List the files of a folder or a zip, refusing zips that escape or explode."""

import os
import shutil
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath

from course.errors import CourseError

MB = 2**20
MAX_FILE_BYTES = 100 * MB
MAX_EXPANSION = 200  # notebooks shrink 2 to 30 times, and bombs a thousand times
CLUTTER = {"__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini"}
READ_LATER = (".ipynb", ".json", ".py", ".txt", ".zip")


@dataclass(frozen=True)
class Allowance:
    files: int
    total_bytes: int


CLASS_ZIP = Allowance(files=200_000, total_bytes=20_000 * MB)
STUDENT_ZIP = Allowance(files=5_000, total_bytes=500 * MB)


@dataclass(frozen=True)
class File:
    name: PurePosixPath  # as handed in
    path: Path | None = None  # where its bytes are, for the kinds of file that get read
    problem: str = ""


def is_clutter(name: PurePath) -> bool:
    """Hidden files, Jupyter's checkpoints and what file managers leave behind."""
    return any(part.startswith(".") or part in CLUTTER for part in name.parts)


def list_folder(folder: Path, leave_out: Path | None = None) -> Iterator[File]:
    """Links inside a student's folder are not followed: one could point at the solutions."""

    def walk(here: Path, inside: PurePosixPath) -> Iterator[File]:
        for path in sorted(here.iterdir()):
            name = inside / os.fsencode(path.name).decode(errors="replace")
            if is_clutter(name) or path.resolve() == leave_out:
                continue
            if path.is_symlink() and (inside.parts or not path.is_dir()):
                yield File(name, problem="is a link, not a file")
            elif not os.access(path, os.R_OK):
                yield File(name, problem="cannot be read: permission denied")
            elif path.is_dir():
                yield from walk(path, name)
            elif path.is_file():
                yield _sized(name, path, path.stat().st_size)

    return walk(folder, PurePosixPath())


def unpack(archive: Path, scratch: Path, allowance: Allowance) -> list[File]:
    """Unpack under names of our own, so that no name in the zip reaches the file system."""
    try:
        with zipfile.ZipFile(archive) as opened:
            entries = [entry for entry in opened.infolist() if not entry.is_dir()]
            _vet(entries, archive.stat().st_size, allowance)
            folder = Path(tempfile.mkdtemp(dir=scratch))
            return [
                _extract(opened, entry, folder / str(number))
                for number, entry in enumerate(entries)
                if not is_clutter(_name(entry))
            ]
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError) as error:
        raise CourseError(f"is not a readable zip ({error})") from None


def _name(entry: zipfile.ZipInfo) -> PurePosixPath:
    return PurePosixPath(entry.filename.replace("\\", "/"))


def _vet(entries: list[zipfile.ZipInfo], packed_bytes: int, allowance: Allowance) -> None:
    for entry in entries:
        name = _name(entry)
        if name.is_absolute() or ".." in name.parts or PureWindowsPath(str(name)).is_absolute():
            raise CourseError(f"is refused: its entry {entry.filename!r} points outside the zip")
    if len(entries) > allowance.files:
        raise CourseError(f"is refused: it holds more than {allowance.files:,} files")
    # zipfile never reads past an entry's declared size, so the declared sizes are binding.
    total = sum(entry.file_size for entry in entries)
    limit = min(allowance.total_bytes, max(MAX_FILE_BYTES, MAX_EXPANSION * packed_bytes))
    if total > limit:
        raise CourseError(
            f"is refused: it would unpack to {total // MB:,} MB, "
            f"and the limit for a zip of its size is {limit // MB:,} MB"
        )


def _sized(name: PurePosixPath, path: Path, size: int) -> File:
    if size > MAX_FILE_BYTES:
        return File(name, problem=f"is larger than {MAX_FILE_BYTES // MB} MB")
    return File(name, path)


def _extract(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, target: Path) -> File:
    name = _name(entry)
    if stat.S_ISLNK(entry.external_attr >> 16):
        return File(name, problem="is a link, not a file")
    if name.suffix.lower() not in READ_LATER and name.suffix:
        return File(name)
    file = _sized(name, target, entry.file_size)
    if file.path:
        try:
            with archive.open(entry) as packed, target.open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
            return File(name, problem="is damaged or encrypted in the zip")
    return file
