"""Plausible wrong answers to the exercises on sorting."""

from answers import attempt

from course.checking.feedback import as_text

KEY = "word ^ (0xFFFFFFFF if word & SIGN else SIGN)"


def test_a_first_pass_that_sorts_its_ties():
    verdict = attempt("sort-predict", ("70, 52, 12, 45, 25, 15", "70, 12, 52, 15, 25, 45"))
    assert "stable" in verdict.slip


def test_raw_bits_as_keys_are_answered_with_a_pair_out_of_order():
    verdict = attempt("sort-float-keys", (KEY, "word"))
    assert verdict.failed_tier == "output"
    assert "is less than" in as_text(verdict)


def test_keys_that_lose_the_lowest_bits():
    assert attempt("sort-float-keys", (KEY, f"({KEY}) >> 2")).failed_tier == "output"


def test_other_keys_in_the_same_order_are_accepted():
    other = "SIGN - (word - SIGN) if word & SIGN else SIGN + word"
    assert attempt("sort-float-keys", (KEY, other)).passed


def test_rows_padded_with_zeros():
    assert attempt("sort-rows", ("float32(np.inf)", "float32(0)")).cause == "wrong output"


def test_rows_without_a_guard_on_the_store():
    verdict = attempt("sort-rows", ("if lane < a.shape[1]:", "if True:"))
    assert verdict.cause == "out-of-bounds"


def test_rows_with_too_many_steps_are_right_but_slow():
    edit = ("for flip in FLIPS:", "for turn in range(30):\n        flip = FLIPS[turn % 15]")
    assert attempt("sort-rows", edit).failed_tier == "budget"


def test_merging_with_one_rule_for_both_sides_of_a_tie():
    verdict = attempt("sort-merge", ("key, True", "key, False"))
    assert verdict.failed_tier == "output"
    assert "tail is missing" not in as_text(verdict)


def test_a_binary_search_that_loads_again_for_each_comparison_is_accepted():
    test = "other < key or (ties_too and other == key)"
    assert attempt("sort-merge", (test, test.replace("other", "keys[middle]"))).passed


def test_merging_without_a_guard():
    assert attempt("sort-merge", ("elif i < out.size:", "else:")).cause == "out-of-bounds"


def test_merging_by_a_linear_search_is_right_but_slow():
    assert attempt("sort-merge", ("(low + high) // 2", "low")).failed_tier == "budget"
