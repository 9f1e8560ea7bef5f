import pytest

import course


def test_an_interrupted_check_has_no_traceback_through_the_package():
    def cross_fade(a, b, weight):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        course.check("cross-fade", cross_fade)
    assert [str(entry.path) for entry in caught.traceback] == [__file__]
