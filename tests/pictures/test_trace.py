import gc
import weakref

import numpy as np
import pytest
from drawn_kernels import add, grid_stride, histogram, ragged, ramp, strided, traced
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import float32

import course
from course import cuda, pictures
from course.analyses import trace as tracing
from course.analyses import traced as records
from course.errors import CourseError


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.data())
def test_offsets_lead_back_to_the_elements_of_any_view(data):
    shape = data.draw(st.lists(st.integers(1, 5), min_size=1, max_size=3))
    offsets = np.arange(0, 8 * np.prod(shape), 8).reshape(shape)  # each holds its own offset
    view = offsets[tuple(data.draw(st.slices(n)) for n in shape)]
    view = view.transpose(data.draw(st.permutations(range(len(shape)))))
    if view.size:
        array = records.Array("a", "global", view.dtype, view.shape, view.strides, view.flat[0], 0)
        assert array.elements(view.ravel()).tolist() == list(range(view.size))
        assert (array.elements(np.setdiff1d(offsets, view)) == -1).all()


def test_a_traced_launch_still_gives_its_result():
    out = np.zeros(20, np.float32)
    trace = traced(add, 3, 8, ramp(20), ramp(20), out)
    assert np.array_equal(out, 2 * ramp(20))
    assert repr(trace) == "<Trace of add[3, 8]>"


def test_an_atomic_is_recorded_with_its_result():
    trace = traced(histogram, 1, 4, np.array([0, 1, 0, 0]), np.array([10, 20], np.int32))
    assert trace.launches[0].touches.events[-1].values.tolist() == [13, 21, 13, 13]


def test_views_of_one_array_are_told_apart():
    with course.trace() as trace:
        whole = cuda.to_device(ramp(24))
        add[1, 8](whole[16:], whole[8:16], whole[:8])
    touches = trace.launches[0].touches.events
    assert [touch.array.name for touch in touches] == ["a", "b", "out"]
    assert all(touch.reach()[1].tolist() == list(range(8)) for touch in touches)


def test_a_wide_load_reaches_every_element_under_it():
    @cuda.jit
    def words(pixels, out):
        out[cuda.grid(1)] = pixels.view(np.uint32)[cuda.grid(1)]

    trace = traced(words, 1, 2, np.zeros(8, np.uint8), np.zeros(2, np.uint32))
    lanes, elements = trace.launches[0].touches.events[0].reach()
    assert (lanes.tolist(), elements.tolist()) == ([0, 0, 0, 0, 1, 1, 1, 1], list(range(8)))


def test_dynamic_shared_and_constant_arrays_have_their_names_and_sizes():
    table = np.arange(4, dtype=np.float32)

    @cuda.jit
    def staged(out):
        s = cuda.shared.array(0, float32)
        weights = cuda.const.array_like(table)
        s[cuda.threadIdx.x] = weights[cuda.threadIdx.x]
        cuda.syncthreads()
        out[cuda.grid(1)] = s[3 - cuda.threadIdx.x]

    with course.trace() as trace:
        staged[2, 4, 0, 16](np.zeros(8, np.float32))
    shapes = {array.name: array.shape for array in trace.launches[0].arrays}
    assert shapes == {"out": (8,), "s": (4,), "weights": (4,)}


def test_a_large_launch_keeps_only_the_chosen_block(monkeypatch):
    monkeypatch.setattr(records, "MAX_ENTRIES", 2000)
    trace = traced(strided, 2000, 32, ramp(64000), ramp(64000), 1, 0, block=1500)
    for log in trace.launches[0].logs:
        assert log.entries <= 2000
        assert {lane // 32 for event in log.events for lane in event.lanes} <= {1500}
    assert "4 sectors" in pictures.sectors(trace).alt
    assert "block 1500" in pictures.lanes(trace).alt
    with pytest.raises(CourseError, match=r"course\.trace\(block=3\)"):
        pictures.sectors(trace, block=3)
    with pytest.raises(CourseError, match="Trace a smaller one"):
        pictures.grid(trace)


def test_a_long_block_keeps_its_start_and_says_so(monkeypatch):
    monkeypatch.setattr(records, "MAX_ENTRIES", 2000)
    trace = traced(ragged, 1, 32, np.full(32, 500), np.zeros(32))
    assert all(log.entries < 2100 for log in trace.launches[0].logs)
    assert "first" in pictures.lanes(trace).alt
    assert "ran on" in course.replay(trace).script["ending"]


def test_launches_past_the_limit_run_but_are_not_kept(monkeypatch):
    monkeypatch.setattr(tracing, "MAX_LAUNCHES", 2)
    bins = np.zeros(1, np.int32)
    with course.trace() as trace:
        for _ in range(5):
            histogram[1, 1](np.zeros(1, int), bins)
    assert (bins[0], len(trace.launches), trace.dropped) == (5, 2, 3)
    with pytest.raises(CourseError, match="first 2 launches"):
        pictures.dataflow(trace)
    with pytest.raises(CourseError, match="did not fit"):
        pictures.grid(trace, launch=-1)


def test_a_trace_does_not_keep_device_memory_alive():
    with course.trace() as trace:
        out = cuda.device_array(100, np.float32)
        grid_stride[1, 32](out)
        memory = weakref.ref(out.memory)
        del out
    gc.collect()
    assert trace.launches and memory() is None


def test_a_launch_that_fails_can_be_drawn_up_to_the_fault():
    with course.trace() as trace, pytest.raises(course.KernelError):
        add[1, 8](ramp(8), ramp(4), ramp(8))
    assert "stopped by an error" in pictures.lanes(trace).alt
    assert "error" in course.replay(trace).script["ending"]


@cuda.jit(device=True)
def doubled(x):
    i = 2 * x
    return i


def test_a_replay_returns_from_a_call_to_the_line_that_stores():
    @cuda.jit
    def calling(out):
        i = cuda.grid(1)
        out[i] = doubled(i)

    script = course.replay(traced(calling, 1, 2, ramp(2))).script
    names = [name for step in script["steps"] for name, *_ in step.get("sets", ())]
    last = script["steps"][-1]
    assert names == ["i", "doubled: i"]
    assert "out[i] =" in script["source"][last["row"]][1] and last["touches"][0][-1] == "0 2"


def test_unwritten_elements_have_no_value_and_odd_arguments_do_no_harm():
    @cuda.jit
    def first(out, empty, scalar, pair):
        out[1] = pair[0][0] + pair[1]

    with course.trace() as trace:
        out = cuda.device_array(6, np.float32)[::-2]
        odd = (cuda.device_array(0), cuda.device_array(()), (np.ones(1), 2))
        first[1, 1](out, *odd)
        first[1, 1](out, *odd)
    arrays = course.replay(trace, launch=1).script["arrays"]
    assert {array["name"]: array["values"] for array in arrays}["out"] == ["", "3", ""]


def test_a_flat_shape_may_be_a_plain_number():
    trace = traced(ragged, 1, 8, np.full(8, 2), np.zeros(8))
    assert pictures.dataflow(trace, shape=8).alt == pictures.dataflow(trace, shape=(8,)).alt
