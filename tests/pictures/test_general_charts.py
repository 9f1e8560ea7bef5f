import io
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from drawn_kernels import add, ramp
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import course
from course import gpus, pictures
from course.errors import CourseError
from course.pictures import style
from course.pictures.signals import power_spectrum

NAN = float("nan")
readings = st.one_of(st.floats(1e-6, 1e9), st.sampled_from([NAN, float("inf"), None, 0, -2]))


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, deadline=None, max_examples=15)
@given(values=st.lists(readings, min_size=1, max_size=4), log=st.booleans())
def test_charts_bear_any_readings_without_a_warning(values, log):
    bars = pictures.bars(dict(enumerate(values)), "time (ms)", log=log)
    sweep = pictures.sweep(range(len(values)), values, "n", "time (ms)", logx=log, logy=log)
    assert len(bars.figure.axes[0].patches) == len(values)
    assert len(sweep.figure.axes[0].lines[0].get_ydata()) == len(values)


@pytest.mark.parametrize("options", [{}, {"log": True}, {"stacked": True}])
def test_bars_end_at_their_values(options):
    picture = pictures.bars({"a": {"CPU": 2, "GPU": 30}, "b": {"CPU": 4, "GPU": 0.5}}, **options)
    ends = [bar.get_x() + bar.get_width() for bar in picture.figure.axes[0].patches]
    assert ends == pytest.approx([2, 4, 32, 4.5] if "stacked" in options else [2, 4, 30, 0.5])


def test_series_take_the_colour_of_what_they_name():
    colours = style.series_colours(["copy to host", "GPU", "CPU, SIMD", "GPU again", "tiled"])
    assert colours[:3] == [style.TRANSFER, style.GPU, style.CPU] and len(set(colours)) == 5


def test_text_never_varies_with_the_numbers_and_alt_text_holds_them():
    first, second = (pictures.bars({r"$\bad$": n}, title=f"{n} ms") for n in (1.5, 2.5))
    assert repr(first) == repr(second) == "<Picture: bar chart>"
    assert "2.5" in second.bundle()[1]["image/png"]["alt"]


def test_the_users_matplotlib_settings_are_neither_used_nor_changed():
    plain = pictures.sweep([1, 2], [3, 4]).data
    with matplotlib.rc_context({"font.size": 30, "axes.facecolor": "black"}):
        assert pictures.sweep([1, 2], [3, 4]).data == plain
        assert matplotlib.rcParams["font.size"] == 30


def test_imports_are_lazy_and_leave_pyplot_alone():
    code = (
        "import sys, course; course.pictures; assert 'matplotlib' not in sys.modules;"
        "course.pictures.bars({'a': 1}); assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_saving_follows_the_name(tmp_path):
    picture = pictures.timeline({"stream 0": [("to device", 0, 1), ("blur", 1, 3), ("x", NAN, 1)]})
    picture.save(tmp_path / "a.png")
    picture.save(tmp_path / "a.svg")
    assert Image.open(tmp_path / "a.png").size == Image.open(io.BytesIO(picture.data)).size
    assert style.TRANSFER in (tmp_path / "a.svg").read_text(encoding="utf-8")


def test_a_dull_photograph_is_not_stretched_and_stays_small():
    dull = course.photo("camera") // 4 + 100
    picture = pictures.images({"before": dull, "again": dull}, histograms=True)
    assert picture.figure.axes[0].images[0].get_clim() == (0, 255)
    assert picture.mime_type == "image/jpeg" and len(picture.data) < 45_000


def test_heat_maps_share_one_scale_that_ignores_nan():
    picture = pictures.images({"a": [[1, NAN]], "b": [[-2, 5.0]]}, heat="K")
    assert [axes.images[0].get_clim() for axes in picture.figure.axes[:2]] == [(-2, 5)] * 2


def test_a_tone_stands_at_its_frequency_and_0_db():
    tone = np.exp(-2j * np.pi * np.arange(5000) / 8)
    frequencies, power = power_spectrum(tone)
    assert (frequencies[power.argmax()], power.max()) == pytest.approx((-1 / 8, 1))
    hertz, decibels = pictures.spectrum(tone, 48_000).figure.axes[0].lines[0].get_data()
    assert hertz[decibels.argmax()] == -6000


def test_a_long_signal_keeps_its_one_spike():
    samples = np.zeros(1_000_000)
    samples[654_321] = 7
    drawn = pictures.signal(samples).figure.axes[0].lines[0].get_ydata()
    assert drawn.max() == 7 and len(drawn) <= 2000


def test_the_roofline_places_a_kernel_under_its_roof():
    with course.profile() as report:
        add[1, 32](ramp(32), ramp(32), ramp(32))
    lines = pictures.roofline(report, {"add": 2e11}).figure.axes[0].lines
    points = [line.get_xydata()[0] for line in lines if len(line.get_xdata()) == 1]
    roof = gpus.H100.peak_bandwidth / 12 / 1e9
    assert np.allclose(points, [(1 / 12, roof), (1 / 12, 200)])


def test_occupancy_marks_the_kernel_on_each_curve():
    picture = pictures.occupancy(course.occupancy(256, 40, 8192))
    marked = [axes.lines[1].get_xydata()[0].tolist() for axes in picture.figure.axes]
    assert marked == [[256, 75], [40, 75], [8, 75]]
    assert "assumed" in pictures.occupancy(course.occupancy(256), "threads").alt


@pytest.mark.parametrize(
    ("draw", "arguments", "message"),
    [
        ("bars", ([1, 2],), "takes a dict"),
        ("bars", ({},), "empty"),
        ("bars", ({"a": "fast"},), "'a' must be numbers"),
        ("bars", (dict.fromkeys(range(101), 1),), "at most 100"),
        ("sweep", ([1, 2, 3], {"GPU": [1, 2]}), "'GPU' has 2"),
        ("images", (np.zeros((4, 4, 3)),), "2-D"),
        ("timeline", ({"s": [("k", 2, 1)]},), "ends before it starts"),
        ("timeline", ({"s": [(2, 1)]},), r"\(label, start, end\)"),
        ("spectrum", ([1, 2], 0), "positive"),
        ("roofline", ({"a": 1.0}, {"b": 1e9}), r"Choose from \['a'\]"),
        ("roofline", ("kernel",), r"course\.profile"),
        ("occupancy", (256,), r"course\.occupancy"),
    ],
)
def test_bad_input_is_named(draw, arguments, message):
    with pytest.raises(CourseError, match=message):
        getattr(pictures, draw)(*arguments)


@pytest.mark.filterwarnings("error")
def test_a_long_legend_leaves_the_plot_its_room():
    figure = pictures.roofline({f"{'a long name ' * 4}{n}": n + 1 for n in range(30)}).figure
    assert figure.axes[0].get_position().height * figure.get_figheight() > 1.5
