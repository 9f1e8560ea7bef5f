"""`course.device`: what NVIDIA's deviceQuery sample reports."""

from dataclasses import dataclass
from html import escape

from course import gpus
from course.gpus import Gpu


@dataclass(frozen=True, repr=False)
class DeviceReport:
    gpu: Gpu
    backend: str = ""  # which is in use and why, when the report is of this machine

    @property
    def rows(self) -> dict[str, str]:
        gpu = self.gpu
        major, minor = gpu.compute_capability
        return {
            "Compute capability": f"{major}.{minor} ({gpu.architecture.name})",
            "Multiprocessors (SMs)": f"{gpu.multiprocessors}",
            "Cores": f"{gpu.cores:,} ({gpu.cores_per_sm} an SM)",
            "Clock": f"{gpu.clock_khz / 1e6:.2f} GHz",
            "Global memory": _size(gpu.memory_bytes),
            "Memory bus": f"{gpu.bus_bits:,} bits at {gpu.memory_clock_khz / 1e3:,.0f} MHz",
            "L2 cache": _size(gpu.l2_bytes),
            "Constant memory": _size(gpu.constant_bytes),
            "Shared memory a block": _size(gpu.shared_bytes_per_block),
            "Shared memory an SM": _size(gpu.shared_bytes_per_sm),
            "Registers a block": f"{gpu.registers_per_block:,}",
            "Warp size": f"{gpu.warp_size}",
            "Most threads a block": f"{gpu.max_threads_per_block:,}",
            "Most threads an SM": f"{gpu.max_threads_per_sm:,}",
            "Most blocks an SM": f"{gpu.max_blocks_per_sm}",
            "Largest block": " × ".join(f"{n:,}" for n in gpu.max_block_dims),
            "Largest grid": " × ".join(f"{n:,}" for n in gpu.max_grid_dims),
            "Peak bandwidth": f"{gpu.peak_bandwidth / 1e9:,.0f} GB/s",
            "Peak float32": f"{gpu.peak_float32 / 1e9:,.0f} GFLOP/s",
            "Peak float64": f"{gpu.peak_float64 / 1e9:,.0f} GFLOP/s",
        }

    def __repr__(self) -> str:
        width = max(map(len, self.rows))
        lines = [f"  {name:{width}}  {value}" for name, value in self.rows.items()]
        return "\n".join([self.backend, self.gpu.name, *lines]).lstrip()

    def _repr_html_(self) -> str:
        left = 'style="text-align:left"'
        rows = "".join(
            f"<tr><td {left}>{k}</td><td {left}>{v}</td></tr>" for k, v in self.rows.items()
        )
        head = f'<tr><th colspan="2" {left}>{escape(self.gpu.name)}</th></tr>'
        table = f'<table style="margin-left:0"><thead>{head}</thead><tbody>{rows}</tbody></table>'
        return f"<p>{escape(self.backend)}</p>{table}" if self.backend else table


def device(gpu: str | Gpu | None = None) -> DeviceReport:
    """The limits of a named GPU, or of the one that kernels run on here."""
    if gpu is not None:
        return DeviceReport(gpus.find(gpu))
    from course.backend.choice import choose

    choice = choose()
    if choice.on_gpu:
        from course.backend.query import present_gpu

        return DeviceReport(present_gpu(), f"Backend: the GPU, because {choice.reason}")
    because = f", because {choice.reason}" if choice.gpu_unusable else "."
    return DeviceReport(
        gpus.H100, f"Backend: the simulator{because} It has the limits of this GPU:"
    )


def _size(nbytes: int) -> str:
    unit, scale = next(
        (u, s) for u, s in [("GB", 2**30), ("MB", 2**20), ("KB", 2**10)] if nbytes >= s
    )
    return f"{nbytes / scale:.3g} {unit}"
