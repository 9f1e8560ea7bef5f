"""The compiled counting loops against the rules written out with sets."""

from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from course.analyses import requests
from course.analyses.contention import AtomicHistory
from course.analyses.warps import count_divergent, count_lanes, fill_warp_masks

LANES = 320
seeded = settings(derandomize=True, deadline=None, max_examples=200)


@st.composite
def accesses(draw):
    """Lanes, byte offsets and an element size, in the patterns that the fast paths look for."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    active = rng.random(LANES) < draw(st.sampled_from([1, 1, 0.9, 0.5, 0.05]))
    active[draw(st.integers(0, LANES - 1))] = True
    lanes = np.flatnonzero(active)
    size = draw(st.sampled_from([1, 2, 4, 8]))
    width, stride, pitch = (draw(st.integers(1, 40)) for _ in range(3))
    index = draw(
        st.sampled_from(
            [
                lanes * stride,
                lanes * 0,
                lanes // width,
                (LANES - lanes) * stride,
                lanes % width * stride + lanes // width * pitch,
                rng.integers(0, 40, lanes.size),
                rng.integers(0, 40, lanes.size) * 32,
                rng.integers(0, 5000, lanes.size),
                rng.integers(0, 40, lanes.size) * 4099 + rng.integers(0, 3, lanes.size),
            ]
        )
    )
    return lanes, (index + draw(st.integers(0, 70))) * size, size


def groups(lanes, values, width=32):
    found = defaultdict(list)
    for lane, value in zip(lanes.tolist(), values.tolist(), strict=True):
        found[lane // width].append(value)
    return list(found.values())


@seeded
@given(accesses())
def test_sectors(access):
    lanes, offsets, size = access
    warps = groups(lanes, offsets)
    touched = [{offset + byte for offset in warp for byte in range(size)} for warp in warps]
    sectors = sum(len({byte // 32 for byte in warp}) for warp in touched)
    assert requests.count_sectors(*access) == (
        len(warps),
        sectors,
        sum(map(len, touched)) // size,
        sum(-(-len(warp) // 32) for warp in touched),
    )


@seeded
@given(accesses())
def test_wavefronts(access):
    lanes, offsets, size = access
    served_together = groups(lanes, offsets, 16 if size == 8 else 32)
    wavefronts = 0
    for group in served_together:
        words = {(offset + byte) // 4 for offset in group for byte in range(size)}
        wavefronts += max(Counter(word % 32 for word in words).values())
    expected = (len(groups(lanes, offsets)), wavefronts, len(served_together))
    assert requests.count_wavefronts(*access) == expected


@seeded
@given(accesses())
def test_collisions_within_a_warp_and_over_time(access):
    lanes, offsets = access[0], access[1] * 4
    warps = groups(lanes, offsets)
    passes = sum(max(Counter(warp).values()) for warp in warps)
    sectors = sum(len({offset // 32 for offset in warp}) for warp in warps)
    busiest = max(Counter(offsets.tolist()).values())
    history = AtomicHistory(offsets.max() + 4)
    for times in range(1, 30):  # far enough for a byte to overflow
        assert history.add(lanes, offsets) == (len(warps), passes, sectors, times * busiest)


@seeded
@given(accesses())
def test_divergence_and_masks(access):
    lanes, offsets, _ = access
    taken = offsets > np.median(offsets)
    warps = groups(lanes, taken)
    assert count_divergent(lanes, taken) == sum(len(set(warp)) == 2 for warp in warps)
    masks = np.zeros(LANES // 32, np.int64)
    assert fill_warp_masks(lanes, masks) == len(warps)
    assert [lane for lane in range(LANES) if masks[lane // 32] >> lane % 32 & 1] == lanes.tolist()
    assert count_lanes(masks) == lanes.size


def test_one_request():
    assert requests.sectors(range(4, 132, 4)) == 5
    assert requests.wavefronts(range(0, 256, 8)) == 2
    assert requests.wavefronts([0, 8], itemsize=8, lanes=[0, 16]) == 2
    assert requests.bank(132) == 1
    with pytest.raises(ValueError, match="one lane for each offset"):
        requests.sectors([0, 4], lanes=[0])
