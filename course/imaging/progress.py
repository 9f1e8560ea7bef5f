"""A progress bar for work that turns out to be long."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

QUIET_SECONDS = 1.5


@contextmanager
def progress(
    label: str, done: Callable[[], int], unit: str = "B", total: int | None = None
) -> Iterator[None]:
    """Poll `done` from a thread, since the work is one long call into Pillow or a kernel."""
    finished = threading.Event()

    def watch() -> None:
        if finished.wait(QUIET_SECONDS):
            return
        from tqdm import tqdm

        with tqdm(
            desc=label, initial=done(), total=total, unit=unit, unit_scale=True, leave=False
        ) as bar:
            while not finished.wait(0.5):
                bar.n = done()
                bar.refresh()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()
