import numba
import numpy as np
import pytest

from divrec_core.lanes import bits, larger, load, picking, store, total

pick = picking([23, 0, 24, 47, 5])


@numba.njit
def worked_out(left, right, start):
    found = np.zeros((4, 24), np.float32)
    a, b = load(left, start, 24), load(right, start + 1, 24)
    store(found, 0, a * b + a * 0.5 + 3)
    store(found, 24, larger(a, b) + larger(a, 0))
    store(found, 48, bits(a))
    store(found, 72, pick(a, b))
    return found, total(a)


@pytest.mark.parametrize("kind", ["f4", "u2", "i1"])
@pytest.mark.parametrize("start", [0, 3])
def test_lanes_agree_with_numpy(kind, start):
    random = np.random.default_rng(start)
    left, right = random.normal(0, 9, (3, 10)).astype("f4"), random.integers(-128, 128, 30).astype(kind)
    a, b = left.reshape(-1)[start : start + 24], right[start + 1 : start + 25].astype("f4")
    found, summed = worked_out(left, right, start)
    assert found[0] == pytest.approx(a * b + a / 2 + 3, rel=1e-5, abs=1e-4)
    assert np.array_equal(found[1], np.maximum(a, b) + a.clip(0))
    assert np.array_equal(found[2], a.view("i4").astype("f4"))
    assert found[3].tolist() == [a[23], a[0], b[0], b[23], a[5], *[0] * 19]
    assert summed == pytest.approx(a.sum(), abs=1e-3)


@pytest.mark.parametrize("array", [np.zeros(30), np.zeros(60, "f4")[::2]], ids=["doubles", "strided"])
def test_an_array_that_would_be_misread_does_not_compile(array):
    with pytest.raises(numba.TypingError):
        worked_out(array, array, 0)
