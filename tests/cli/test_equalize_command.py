import os

import cv2
import numpy as np
import pytest
from PIL import Image

import course
from course.cli import main

PICTURES = {
    "photograph": course.photo("rocket"),
    "flat": np.full((9, 13), 77, np.uint8),
    "one pixel": np.array([[200]], np.uint8),
    "one column": np.arange(100, 131, dtype=np.uint8)[:, None],
}


@pytest.mark.parametrize("name", PICTURES)
@pytest.mark.parametrize("suffix", [".pgm", ".png"])
def test_the_result_is_opencvs(tmp_path, capsys, name, suffix):
    source, destination = str(tmp_path / f"in{suffix}"), str(tmp_path / f"out{suffix}")
    Image.fromarray(PICTURES[name]).save(source)
    assert main(["equalize", source, destination]) == 0
    result = cv2.imread(destination, cv2.IMREAD_UNCHANGED)
    np.testing.assert_array_equal(result, cv2.equalizeHist(PICTURES[name]), strict=True)
    assert f"Wrote {destination}" in capsys.readouterr().out


def test_a_colour_jpeg_is_converted_and_says_so(tmp_path, capsys):
    source, destination = str(tmp_path / "in.jpg"), str(tmp_path / "out.png")
    grey = course.photo("camera")
    Image.fromarray(np.dstack([grey, grey.T, grey // 2])).save(source)
    assert main(["equalize", source, destination]) == 0
    expected = cv2.equalizeHist(cv2.imread(source, cv2.IMREAD_GRAYSCALE))
    np.testing.assert_array_equal(cv2.imread(destination, cv2.IMREAD_UNCHANGED), expected)
    assert "colour was converted to grey" in capsys.readouterr().err


def test_a_picture_can_be_equalised_in_place(tmp_path):
    path = tmp_path / "same.pgm"
    path.write_text("P2 3 1 255 10 11 12")
    assert main(["equalize", str(path), str(path)]) == 0
    assert path.read_bytes() == b"P5\n3 1\n255\n\x00\x80\xff"


@pytest.mark.parametrize("content", [None, b"P5 4 4 255\nabc", b"P5 99999 99999 255\n"])
def test_a_bad_file_gets_one_line_and_no_output(tmp_path, capsys, content):
    source = tmp_path / "in.pgm"
    if content:
        source.write_bytes(content)
    assert main(["equalize", str(source), str(tmp_path / "out.png")]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert str(source) in line
    assert set(os.listdir(tmp_path)) <= {"in.pgm"}
