import numpy as np
import pytest

from course.checking.judging import judge
from course.checking.spec import Case, floats, function_exercise

pytestmark = pytest.mark.opencl


@function_exercise("t-opencl", sizes=[1, 100], needs=["pyopencl"])
def doubled(rng, n):
    a = floats(rng, n)
    return Case(a=a).returns(2 * a)


@pytest.mark.parametrize(("factor", "cause"), [("2", ""), ("3", "wrong output"), ("?", "error")])
def test_opencl_source_is_judged_through_the_function_that_runs_it(factor, cause):
    import pyopencl as cl

    source = f"__kernel void run(__global float *a) {{ a[get_global_id(0)] *= {factor}; }}"
    context = cl.create_some_context(interactive=False)

    def answer(a):
        queue, out = cl.CommandQueue(context), np.empty_like(a)
        buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=a)
        cl.Program(context, source).build().run(queue, a.shape, None, buffer)
        cl.enqueue_copy(queue, out, buffer)
        return out

    assert judge(doubled, answer).cause == cause
