import os
import time

import numpy as np
import pytest
from PIL import Image

from course.errors import CourseError
from course.imaging import progress
from course.imaging.writing import write_picture

RAMP = np.arange(240, dtype=np.uint8).reshape(12, 20)


@pytest.mark.parametrize("name", ["a.pgm", "a.PNG", "a.bmp", "a.tif", "a.jpg"])
def test_each_format_reads_back(tmp_path, name):
    write_picture(tmp_path / name, RAMP)
    with Image.open(tmp_path / name) as image:
        np.testing.assert_allclose(np.asarray(image, int), RAMP, atol=3 * (name == "a.jpg"))
    assert os.listdir(tmp_path) == [name]


@pytest.mark.parametrize(
    ("name", "cause"), [("a.txt", "must end in"), ("gone/a.png", "no folder"), (".", "a folder")]
)
def test_a_bad_destination_is_refused(tmp_path, name, cause):
    with pytest.raises(CourseError, match=cause):
        write_picture(tmp_path / name, RAMP)
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    ("failure", "seen"), [(OSError(28, "No space"), CourseError), (KeyboardInterrupt,) * 2]
)
def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch, failure, seen):
    def save_half(image, file, **options):
        file.write(b"half")
        raise failure

    monkeypatch.setattr(Image.Image, "save", save_half)
    (tmp_path / "a.png").write_bytes(b"old")
    with pytest.raises(seen):
        write_picture(tmp_path / "a.png", RAMP)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes, and links need a privilege")
def test_a_link_and_a_private_mode_survive(tmp_path):
    (tmp_path / "real.pgm").touch(mode=0o600)
    (tmp_path / "link.pgm").symlink_to("real.pgm")
    write_picture(tmp_path / "link.pgm", RAMP)
    assert (tmp_path / "real.pgm").read_bytes().endswith(RAMP.tobytes())
    assert (tmp_path / "real.pgm").stat().st_mode & 0o777 == 0o600


def test_only_long_work_shows_progress(capsys, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 600)
    with progress.progress("Quick", lambda: 1):
        pass
    assert capsys.readouterr().err == ""

    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    polls = []
    with progress.progress("Slow", lambda: polls.append(1) or 50, total=200):
        while not polls:
            time.sleep(0.01)
    assert "Slow:  25%" in capsys.readouterr().err
