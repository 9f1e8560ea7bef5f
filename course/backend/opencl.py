"""`course.opencl_device`: a device for the OpenCL lesson, or word of what to install."""

import warnings
from contextlib import suppress
from typing import Any

from course.errors import CourseError

NO_PACKAGE = (
    "This notebook needs PyOpenCL. Run `%pip install pyopencl` in a cell, then restart the kernel."
)
NO_DRIVER = (
    "This notebook needs an OpenCL driver: `sudo apt install pocl-opencl-icd` on Debian or Ubuntu, "
    "`conda install -c conda-forge pocl` with conda, or the graphics driver on Windows. "
    "Then restart the kernel."
)


def opencl_device() -> Any:
    """The first GPU that an OpenCL driver offers, or else the first device of any kind."""
    try:
        import pyopencl as cl
    except ImportError:
        raise CourseError(NO_PACKAGE) from None

    devices = []
    with suppress(cl.Error):  # having no platform is an error
        for platform in cl.get_platforms():
            with suppress(cl.Error):  # and one driver's fault shouldn't hide the others
                devices += platform.get_devices()
    if not devices:
        raise CourseError(NO_DRIVER)
    # Some compilers remark on every build that succeeds. A failed build still raises, with its log.
    warnings.filterwarnings("ignore", category=cl.CompilerWarning)
    return next((each for each in devices if each.type & cl.device_type.GPU), devices[0])
