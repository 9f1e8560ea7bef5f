"""Matrix transpose through a padded tile of shared memory."""

import numpy as np

from course import cuda
from course.kernels.arguments import (
    DeviceArray,
    Stream,
    ceil_div,
    contiguous,
    dtypes,
    output,
    require,
)

TILE = 64
ROWS = 8  # Of threads in a block, so each thread moves TILE / ROWS elements.
PITCH = TILE + 1  # The spare column spreads each column of the tile over all the banks.

MATRIX_TYPES = dtypes(
    "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float32 float64 complex64"
)


@cuda.jit
def transpose_tiles(matrix: DeviceArray, out: DeviceArray) -> None:
    tile = cuda.shared.array((TILE, PITCH), matrix.dtype)
    x, y = np.uint32(cuda.threadIdx.x), np.uint32(cuda.threadIdx.y)
    height, width = matrix.shape
    # The grid is 1-D because its other sides stop at 65,535 blocks.
    block, tiles_down = np.uint32(cuda.blockIdx.x), np.uint32((height + TILE - 1) // TILE)
    top, left = np.uint32(block % tiles_down) * TILE, np.uint32(block // tiles_down) * TILE

    # A warp reads along a row and writes along a row. Only the tile is read down a column.
    if left + x < width:
        for row in range(y, min(TILE, height - top), ROWS):
            tile[row, x] = matrix[top + row, left + x]
    cuda.syncthreads()
    if top + x < height:
        for k in range(TILE // ROWS):
            if left + k * ROWS + y < width:
                out[left + k * ROWS + y, top + x] = tile[x, k * ROWS + y]


def transpose(
    matrix: DeviceArray, *, out: DeviceArray | None = None, stream: Stream = 0
) -> DeviceArray:
    """The transpose of a 2-D array, as a C-contiguous array of its own."""
    require("matrix", matrix, MATRIX_TYPES, (2,))
    matrix = contiguous(matrix, stream)
    height, width = matrix.shape
    out = output(out, (width, height), matrix.dtype, matrix, stream)
    if tiles := ceil_div(height, TILE) * ceil_div(width, TILE):
        transpose_tiles[tiles, (TILE, ROWS), stream](matrix, out)
    return out
