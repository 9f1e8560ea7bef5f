"""The samples of a PGM file whose header Pillow has read.

Pillow decodes ASCII files and unusual maxvals a pixel at a time in Python, and takes the
line feed of a Windows header for the first pixel.
"""

import re
from typing import BinaryIO

import numpy as np
from PIL.ImageFile import ImageFile

_BLANKS_AND_COMMENTS = re.compile(rb"(?:\s|#[^\n]*\n)++")
_COMMENT = re.compile(rb"#[^\r\n]*")
_NEXT_PICTURE = re.compile(rb"\s*P[25]\s")


def is_pgm(image: ImageFile) -> bool:
    return image.get_format_mimetype() == "image/x-portable-graymap"


def read_samples(image: ImageFile, file: BinaryIO) -> tuple[np.ndarray, int]:
    """The samples as stored, and the file's maxval. A damaged file raises ValueError."""
    decoder, _, offset, settings = image.tile[0]
    maxval = int(settings[-1]) if isinstance(settings, tuple) else 255
    if settings == "I;16B":
        maxval = 65535
    count = image.width * image.height
    file.seek(0)
    header = file.read(offset)
    if decoder == "ppm_plain":
        samples = _from_text(file, count)
    else:
        dtype = np.dtype("u1" if maxval < 256 else ">u2")
        samples = _raster(header, np.fromfile(file, np.uint8), count * dtype.itemsize).view(dtype)
    if samples.size != count:
        raise ValueError(f"its header promises {count:,} pixels, but it holds {samples.size:,}")
    if maxval != np.iinfo(samples.dtype).max and (highest := samples.max()) > maxval:
        raise ValueError(f"it holds the value {highest}, above its maxval of {maxval}")
    return samples.reshape(image.height, image.width), maxval


def _from_text(file: BinaryIO, count: int) -> np.ndarray:
    parts = [np.empty(0, np.uint16)]
    while text := file.read(1 << 22) + file.readline():
        text = _COMMENT.sub(b"", text).strip()
        if stray := text.translate(None, b"0123456789 \t\n\r\v\f"):
            raise ValueError(f"it holds {chr(stray[0])!a} among its {count:,} numbers")
        if text:
            numbers = np.fromstring(text, np.int64, sep=" ")
            if numbers.max() > 65535:
                raise ValueError(f"it holds the value {numbers.max()}, above any maxval")
            parts.append(numbers.astype(np.uint16))
    return np.concatenate(parts)


def _raster(header: bytes, body: np.ndarray, size: int) -> np.ndarray:
    """Cut off what editors and scripts put before and after the `size` bytes of pixels."""
    if header.endswith(b"\r") and b"\r\n" in header and body[:1].tobytes() == b"\n":
        body = body[1:]
    if body.size < size:
        raise ValueError(f"its header promises {size:,} bytes of pixels, but {body.size:,} follow")
    after = body[size:].tobytes()
    if not after.strip() or _NEXT_PICTURE.match(after):
        return body[:size]
    if _BLANKS_AND_COMMENTS.fullmatch(body[:-size].tobytes()):
        return body[-size:]
    raise ValueError(f"its header promises {size:,} bytes of pixels, but {body.size:,} follow")
