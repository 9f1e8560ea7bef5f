"""Install the course into .venv beside this file, then do one task. It needs only Python.

usage: python3 bootstrap.py TASK [ARGUMENTS]

  start   open the course in JupyterLab (takes the arguments of `course start`)
  test    run the tests and every notebook on the simulator (takes pytest's arguments)
  book    build the course as a static site in build/book
  dev     only install, with the linters and NVIDIA's compiler
"""

from __future__ import annotations

import hashlib
import os
import signal
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
STAMP = VENV / "installed.txt"

# For each task: the extras that it needs, and the module that it runs, with its arguments.
TASKS = {
    "start": ({"opencl"}, "course start"),
    "test": ({"test"}, "pytest -n 2"),
    "book": ({"book"}, "sphinx -q -W --keep-going -E -c docs -d build/doctrees . build/book"),
    "dev": ({"book", "dev", "test"}, "course device"),
}


def gpu_extras() -> set[str]:
    """The extra that suits this machine's NVIDIA driver and GPU, if it has them."""
    query = ["nvidia-smi", "--query-gpu=driver_version,compute_cap", "--format=csv,noheader"]
    try:
        answer = subprocess.run(query, capture_output=True, text=True, check=True, timeout=60)
        driver, capability = answer.stdout.splitlines()[0].split(",")
        fits_cuda_13 = int(driver.split(".")[0]) >= 580 and float(capability) >= 7.5
    except (OSError, subprocess.SubprocessError, ValueError, IndexError):
        return set()  # If a GPU is there all the same, the course says why it goes unused.
    return {"gpu" if fits_cuda_13 else "gpu-cu12"}


def pip_command() -> list[str]:
    """Create .venv if need be, and give the command that installs into it."""
    # Debian and Ubuntu leave ensurepip out of their Python, but a pip outside will do.
    own_pip = find_spec("ensurepip") is not None
    if not own_pip and find_spec("pip") is None:
        sys.exit("This Python has no pip. On Debian or Ubuntu: sudo apt install python3-venv")
    if not (STAMP.exists() and PYTHON.exists()):
        venv.create(VENV, with_pip=own_pip, symlinks=os.name != "nt")
    if own_pip:
        return [str(PYTHON), "-m", "pip"]
    return [sys.executable, "-m", "pip", "--python", str(PYTHON)]


def install(extras: set[str]) -> None:
    """Run pip only when something is missing, so that later starts need no network."""
    definition = os.fsencode(ROOT) + (ROOT / "pyproject.toml").read_bytes()
    version = hashlib.sha256(definition).hexdigest()
    stamp = STAMP.read_text().split() if STAMP.exists() and PYTHON.exists() else []
    installed = set(stamp[1:])
    if stamp[:1] == [version] and extras <= installed:
        return
    wanted = sorted(extras | installed)
    print(f"Installing the course into {VENV}. The first time takes a few minutes.", flush=True)
    options = ["--disable-pip-version-check", "--prefer-binary", "-e", f".[{','.join(wanted)}]"]
    if subprocess.run([*pip_command(), "install", *options], cwd=ROOT).returncode:
        sys.exit("The installation failed, for the reason that pip gives above. It can be rerun.")
    STAMP.write_text(" ".join([version, *wanted]))


def main(words: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 (nothing has checked the version yet)
        sys.exit(f"The course needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    if not words or words[0] not in TASKS:
        print(__doc__)
        return 0 if words in (["-h"], ["--help"]) else 2
    task, *arguments = words
    extras, module = TASKS[task]
    install(extras | gpu_extras() if task == "start" else extras)
    if task == "test":
        os.environ["COURSE_BACKEND"] = "sim"
    if task != "start" or all(word.startswith("-") for word in arguments):
        os.chdir(ROOT)  # So the default copy of the course is the same one from anywhere.
    command = [str(PYTHON), "-m", *module.split(), *arguments]
    if os.name != "nt":
        os.execv(PYTHON, command)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the task to answer.
    return subprocess.run(command).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
