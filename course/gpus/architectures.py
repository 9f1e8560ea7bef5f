"""What a compute capability fixes about a multiprocessor, and a driver does not report.

The figures are from the tables in NVIDIA's CUDA C++ Programming Guide and `cuda_occupancy.h`.
"""

from typing import NamedTuple


class Architecture(NamedTuple):
    name: str
    # Multiply-adds that one multiprocessor finishes in a clock cycle.
    float32_units: int
    float64_units: int
    int32_units: int
    max_blocks_per_sm: int
    # Registers go to a warp, and shared memory to a block, in multiples of these.
    register_unit: int = 256
    shared_unit: int = 128
    reserved_shared_bytes: int = 1024  # the driver's own, in each block
    partitions: int = 4  # each has its share of the registers, and a warp lives in one
    max_registers_per_thread: int = 255


_ARCHITECTURES = {
    (2, 0): Architecture("Fermi", 32, 16, 16, 8, 64, 128, 0, 2, 63),
    (2, 1): Architecture("Fermi", 48, 4, 16, 8, 64, 128, 0, 2, 63),
    (3, 0): Architecture("Kepler", 192, 8, 32, 16, 256, 256, 0, 4, 63),
    (3, 5): Architecture("Kepler", 192, 64, 32, 16, 256, 256, 0),
    (5, 0): Architecture("Maxwell", 128, 4, 32, 32, 256, 256, 0),
    (6, 0): Architecture("Pascal", 64, 32, 16, 32, 256, 256, 0, 2),
    (6, 1): Architecture("Pascal", 128, 4, 32, 32, 256, 256, 0),
    (7, 0): Architecture("Volta", 64, 32, 64, 32, 256, 256, 0),
    (7, 5): Architecture("Turing", 64, 2, 64, 16, 256, 256, 0),
    (8, 0): Architecture("Ampere", 64, 32, 64, 32),
    (8, 6): Architecture("Ampere", 128, 2, 64, 16),
    (8, 9): Architecture("Ada Lovelace", 128, 2, 64, 24),
    (9, 0): Architecture("Hopper", 128, 64, 64, 32),
    (10, 0): Architecture("Blackwell", 128, 64, 64, 32),
    (10, 3): Architecture("Blackwell", 128, 2, 64, 32),
    (11, 0): Architecture("Blackwell", 128, 2, 64, 24),
}


def architecture(compute_capability: tuple[int, int]) -> Architecture:
    """A capability that is not listed, such as 8.7 or 12.0, is like the last one before it."""
    return _ARCHITECTURES[max(known for known in _ARCHITECTURES if known <= compute_capability)]
