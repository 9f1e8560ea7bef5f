"""One GPU's limits, and the peak rates that follow from them."""

from dataclasses import dataclass

from course.gpus.architectures import Architecture, architecture


@dataclass(frozen=True, kw_only=True)
class Gpu:
    """The fields are what deviceQuery prints."""

    name: str
    compute_capability: tuple[int, int]
    multiprocessors: int
    cores_per_sm: int
    clock_khz: int
    memory_bytes: int
    memory_clock_khz: int
    bus_bits: int
    l2_bytes: int
    max_threads_per_sm: int
    max_blocks_per_sm: int
    shared_bytes_per_sm: int
    shared_bytes_per_block_optin: int
    shared_bytes_per_block: int = 48 * 1024
    registers_per_sm: int = 65536
    registers_per_block: int = 65536
    constant_bytes: int = 64 * 1024
    warp_size: int = 32
    max_threads_per_block: int = 1024
    max_block_dims: tuple[int, int, int] = (1024, 1024, 64)
    max_grid_dims: tuple[int, int, int] = (2**31 - 1, 65535, 65535)

    @property
    def architecture(self) -> Architecture:
        return architecture(self.compute_capability)

    @property
    def cores(self) -> int:
        return self.multiprocessors * self.cores_per_sm

    @property
    def max_warps_per_sm(self) -> int:
        return self.max_threads_per_sm // self.warp_size

    @property
    def peak_bandwidth(self) -> float:
        """Bytes a second. The bus carries data on both edges of the memory clock."""
        return 2 * self.memory_clock_khz * 1e3 * self.bus_bits / 8

    @property
    def peak_float32(self) -> float:
        """Operations a second, counting a multiply-add as two, as the other peaks do."""
        return self._peak(self.cores_per_sm)

    @property
    def peak_float64(self) -> float:
        return self._peak(self.architecture.float64_units)

    @property
    def peak_int32(self) -> float:
        return self._peak(self.architecture.int32_units)

    def _peak(self, units: int) -> float:
        return 2 * units * self.multiprocessors * self.clock_khz * 1e3
