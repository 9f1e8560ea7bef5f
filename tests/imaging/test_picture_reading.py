import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from course.errors import CourseError
from course.imaging.reading import read_picture

NOISE = np.random.default_rng(0).integers(0, 256, (23, 37), dtype=np.uint8)
small_pictures = arrays(np.uint8, st.tuples(st.integers(1, 5), st.integers(1, 5)))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("reading") / "my picture.img"

    def read(content):
        path.write_bytes(content)
        return read_picture(path)

    return read


def encoded(pixels, kind, **options):
    file = io.BytesIO()
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    image.save(file, kind, **options)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["PPM", "PNG", "BMP", "TIFF", "GIF"])
def test_a_grey_picture_is_read_as_it_is(read, kind):
    picture = read(encoded(NOISE, kind))
    np.testing.assert_array_equal(picture.pixels, NOISE, strict=True)
    assert picture.conversions == []


@given(
    pixels=small_pictures,
    newline=st.sampled_from(["\n", "\r\n", "\r", " ", "\t"]),
    comment=st.sampled_from(["", "# Créé avec GIMP 2 10\n"]),
    ending=st.sampled_from([b"", b"\n", b"\r\n"]),
    binary=st.booleans(),
)
def test_pgm_as_people_save_it(read, pixels, newline, comment, ending, binary):
    rows, columns = pixels.shape
    header = f"P{5 if binary else 2}{newline}{comment}{columns} {rows}{newline}255{newline}"
    text = "".join(" ".join(f"{v:3}" for v in row) + newline + comment for row in pixels)
    body = pixels.tobytes() if binary else text.encode()
    np.testing.assert_array_equal(read(header.encode() + body + ending).pixels, pixels)


@pytest.mark.parametrize("gap", [b" \n", b"\n\n", b"\n# a comment\n"])
def test_more_than_one_blank_after_maxval_does_not_shift_the_pixels(read, gap):
    assert read(b"P5 3 1 255" + gap + b"abc").pixels.tobytes() == b"abc"


def test_pixels_that_look_like_blanks_are_kept(read):
    assert read(b"P5 3 1 255\n\n #").pixels.tobytes() == b"\n #"


@given(pixels=small_pictures, maxval=st.integers(1, 254))
def test_a_small_maxval_is_scaled_as_pillow_does(read, pixels, maxval):
    content = b"P5 %d %d %d\n" % (*pixels.shape[::-1], maxval) + (pixels % (maxval + 1)).tobytes()
    picture = read(content)
    difference = picture.pixels.astype(int) - np.asarray(Image.open(io.BytesIO(content)))
    assert np.abs(difference).max() <= (maxval % 2 == 0)  # Exact halves may round either way.
    assert picture.conversions == [f"levels 0 to {maxval} were scaled to 0 to 255."]


@pytest.mark.parametrize("kind", ["PPM", "PNG", "TIFF"])
@pytest.mark.parametrize("step", [1, 16, 257])
def test_sixteen_bits_keep_their_levels_however_few_are_filled(read, kind, step):
    picture = read(encoded(NOISE.astype(np.uint16) * step, kind))
    np.testing.assert_array_equal(picture.pixels, NOISE, strict=True)
    assert "more than 8 bits" in picture.conversions[0]


def test_a_flat_sixteen_bit_picture_keeps_its_brightness(read):
    assert read(b"P2 2 1 1000 400 400").pixels.tolist() == [[102, 102]]


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_colour_becomes_luma_and_says_so(read, mode):
    primaries = Image.fromarray(np.eye(3, dtype=np.uint8)[None] * 255)
    picture = read(encoded(primaries.convert(mode), "PNG"))
    assert picture.pixels.tolist() == [[76, 150, 29]]
    assert "colour" in picture.conversions[0]
    assert ("transparency was dropped." in picture.conversions) == (mode == "RGBA")


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_a_phone_picture_is_turned_upright(read, kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    lying = read(encoded(NOISE, kind)).pixels
    np.testing.assert_array_equal(read(encoded(NOISE, kind, exif=exif)).pixels, np.rot90(lying, -1))


@pytest.mark.parametrize("kind", ["PPM", "PNG", "JPEG", "BMP", "TIFF", "GIF", "WEBP"])
@settings(max_examples=30)
@given(share=st.floats(0, 0.95))
def test_a_cut_off_file_is_refused_in_one_line(read, kind, share):
    content = encoded(NOISE, kind)
    with pytest.raises(CourseError, match=r"^Cannot read .*my picture\.img: .+\.$"):
        read(content[: int(share * len(content))])


@pytest.mark.parametrize("kind", ["PPM", "PNG", "JPEG", "BMP", "TIFF", "GIF"])
@settings(max_examples=40)
@given(place=st.integers(0, 200), byte=st.integers(0, 255))
def test_damage_never_escapes_as_another_exception(read, kind, place, byte):
    content = bytearray(encoded(NOISE, kind))
    content[place] = byte
    try:
        assert read(content).pixels.dtype == np.uint8
    except CourseError as error:
        assert "my picture.img" in str(error)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<html>", "does not start as"),
        (b"P2 2 1 255 1", "promises 2 pixels, but it holds 1"),
        (b"P2 2 1 255 1 2 3", "promises 2 pixels, but it holds 3"),
        (b"P2 2 1 255 1 -2", "'-'"),
        (b"P2 2 1 255 1 300", "300, above its maxval"),
        (b"P2 2 1 65535 1 65536", "65536, above any maxval"),
        (b"P5 2 1 15\n\x01\x10", "16, above its maxval"),
        (b"P5 2 1 255\nabcdef", "promises 2 bytes of pixels, but 6 follow"),
        (b"P5 99999 99999 255\n", "99999 x 99999, over the limit of 1,073,741,824"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(CourseError, match=cause):
        read(content)


def test_a_png_header_past_the_limit_is_refused_before_decoding(read):
    content = bytearray(encoded(NOISE, "PNG"))
    content[16:24] = struct.pack(">II", 40000, 40000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(CourseError, match="over the limit"):
        read(content)


def test_pillows_own_limit_neither_applies_nor_changes(read, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert read(encoded(NOISE, "PNG")).pixels.shape == NOISE.shape
    assert Image.MAX_IMAGE_PIXELS == 10
