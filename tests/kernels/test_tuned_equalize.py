import cv2
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from course import backend, cuda
from course.imaging import photo
from course.kernels.equalize import equalization_table, equalize, histogram

seeds = st.integers(0, 2**32 - 1)


def picture(seed, shape):
    """Uneven counts over a random choice of grey levels, as few as one."""
    random = np.random.default_rng(seed)
    levels = random.choice(256, random.choice([1, 2, 3, 40, 256]), replace=False)
    return random.choice(levels, shape, p=random.dirichlet(np.ones(levels.size))).astype(np.uint8)


@settings(max_examples=25)
@given(seeds, st.integers(1, 300), st.integers(1, 300))
@example(0, 1, 1)
def test_equals_opencv(seed, height, width):
    image = picture(seed, (height, width))
    result = equalize(cuda.to_device(image)).copy_to_host()
    np.testing.assert_array_equal(result, cv2.equalizeHist(image), strict=True)


def test_photograph_in_place():
    image = photo("rocket")
    on_device = cuda.to_device(image)
    assert equalize(on_device, out=on_device) is on_device
    np.testing.assert_array_equal(on_device.copy_to_host(), cv2.equalizeHist(image))


@pytest.mark.parametrize("level", [0, 77, 255])
def test_flat_picture_is_unchanged(level):
    image = np.full((50, 70), level, np.uint8)
    np.testing.assert_array_equal(equalize(cuda.to_device(image)).copy_to_host(), image)


@settings(max_examples=20)
@given(seeds, st.integers(0, 140), st.sampled_from([0, 8, 3]), st.integers(1, 9000))
def test_any_alignment_and_nothing_written_outside(seed, start, shift, size):
    pixels = picture(seed, start + size)
    source = cuda.to_device(pixels)[start:]
    expected = np.full(size + 200, 9, np.uint8)
    target = cuda.to_device(expected)
    place = slice(start + shift, start + shift + size)
    expected[place] = cv2.equalizeHist(pixels[None, start:])[0]
    equalize(source, out=target[place])
    np.testing.assert_array_equal(target.copy_to_host(), expected)
    counts = histogram(source).copy_to_host()
    np.testing.assert_array_equal(counts, np.bincount(pixels[start:], minlength=256))


def test_empty_picture():
    empty = cuda.device_array((0, 5), np.uint8)
    assert equalize(empty).shape == (0, 5)
    np.testing.assert_array_equal(histogram(empty).copy_to_host(), np.zeros(256))


def test_warps_take_several_strips_when_the_grid_is_capped(monkeypatch):
    monkeypatch.setattr("course.kernels.equalize._blocks", lambda *_: 2)
    image = photo("rocket")
    result = equalize(cuda.to_device(image)).copy_to_host()
    np.testing.assert_array_equal(result, cv2.equalizeHist(image))


def test_table_rounds_halves_to_even():
    image = np.repeat(np.uint8([0, 1, 2, 3]), [1, 1, 2, 507])[None]  # Levels at 0.5 and 1.5.
    table = equalization_table(histogram(cuda.to_device(image))).copy_to_host()
    assert list(table[:4]) == [0, 0, 2, 255]
    np.testing.assert_array_equal(table[image], cv2.equalizeHist(image))


def test_table_takes_counts_past_32_bits():
    counts = np.zeros(256, np.int64)
    counts[[10, 20, 30]] = 2**33, 2**32, 2**34
    table = equalization_table(cuda.to_device(counts)).copy_to_host()
    assert list(table[[10, 20, 30]]) == [0, 51, 255]


@pytest.mark.skipif(not backend.on_gpu, reason="4 gigapixels need a GPU")
def test_counts_past_32_bits():
    pixels = np.zeros(2**32 + 1029, np.uint8)
    pixels[-1025:] = 200
    on_device = cuda.to_device(pixels)
    counts = histogram(on_device).copy_to_host()
    assert (counts[0], counts[200], counts.sum()) == (2**32 + 4, 1025, pixels.size)
    equalize(on_device, out=on_device)
    np.testing.assert_array_equal(on_device[-1030:].copy_to_host(), [0] * 5 + [255] * 1025)
