import pytest
from answers import attempt

FRAMES = "for f in range(first, last + 1):"


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("follow-the-arrows", "[6, 8, 0, 12]", "[6, 8, 0, 7]", "wrong output"),
        ("look-up-words", " and col < out.shape[1]", "", "out-of-bounds"),
        ("look-up-words", "row < out.shape[0]", "row < min(len(out), len(table))", "wrong output"),
        ("nearest-echo", "atomic.min", "atomic.exch", "wrong output"),
        ("nearest-echo", "if i < distance.size:", "if True:", "out-of-bounds"),
        ("overlap-add", "min(i // hop, count - 1)", "i // hop", "out-of-bounds"),
        ("overlap-add", FRAMES, "for f in range(first, last):", "wrong output"),
        ("overlap-add", "out[i] = total", "cuda.atomic.add(out, i, total)", "over budget"),
    ],
)
def test_a_slip_loses_marks(name, old, new, cause):
    assert attempt(name, (old, new)).cause == cause


def test_words_on_x_are_right_but_uncoalesced():
    verdict = attempt(
        "look-up-words",
        ("col, row = cuda.grid(2)", "row, col = cuda.grid(2)"),
        ("rows, cols = out.shape", "cols, rows = out.shape"),
    )
    assert verdict.failed_tier == "budget"


def test_trying_every_frame_is_right_but_slow():
    search = "for f in range(count):\n            if f < first or f > last: continue"
    assert attempt("overlap-add", (FRAMES, search)).failed_tier == "budget"


def test_walking_back_from_the_last_frame_is_as_good():
    walk = "for f in range(last, -1, -1):\n            if i - f * hop >= length: break"
    assert attempt("overlap-add", (FRAMES, walk)).failed_tier is None


def test_a_lost_collision_is_named():
    assert "both count" in attempt("follow-the-arrows", ("[6, 8, 0, 12]", "[6, 8, 0, 7]")).slip
