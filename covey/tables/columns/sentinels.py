"""Detection of sentinels: numbers such as -999 that encode a missing value."""

import numpy as np

from covey.tables._typing import FloatArray

_HIGH_SENTINELS = {10.0**digit_count - 1 for digit_count in range(2, 11)}
_HIGH_SENTINELS |= {97, 98, 997, 998, 9998, 888, 8888, 777, 7777}
_HIGH_SENTINELS |= {99.9, 999.9, 9999.9, 99.99, 999.99, 9999.99}
_LOW_SENTINELS = {-value for value in _HIGH_SENTINELS} | {-1, -7, -8, -9, -77, -88}
SENTINEL_CANDIDATES = frozenset(_HIGH_SENTINELS | _LOW_SENTINELS)
_MIN_DISTINCT_COUNT = 10


def find_sentinels(values: FloatArray, is_price: bool = False) -> tuple[float, ...]:
    """Return the ``SENTINEL_CANDIDATES`` that cannot belong with the other ``values``.

    If ``is_price``, a candidate must be much farther from them, because prices often end in 9.
    """
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    start, stop = 0, len(distinct)
    while start < stop and distinct[start] in _LOW_SENTINELS:
        start += 1
    while stop > start and distinct[stop - 1] in _HIGH_SENTINELS:
        stop -= 1
    inliers = distinct[start:stop]
    if len(inliers) < 2:
        return ()
    low, high = float(inliers[0]), float(inliers[-1])
    range_size = high - low
    sentinels = []
    for value, count in zip(distinct[:start].tolist(), counts[:start], strict=True):
        distance = low - value
        if value > -99:
            min_distance = range_size / 5 if len(inliers) >= _MIN_DISTINCT_COUNT else range_size
            if len(inliers) >= _MIN_DISTINCT_COUNT and count > counts.sum() / 20:
                min_distance = 0  # A tail would not have a frequent value after a gap.
            is_sentinel = count > 1 and low >= 0 and distance > max(min_distance, 2)
        elif is_price and value > -999:
            is_sentinel = distance > 4 * range_size  # Otherwise it may be a refund.
        else:
            is_sentinel = low >= 0 or distance > (range_size / 2 if count > 2 else range_size)
        if is_sentinel:
            sentinels.append(value)
    # A few scattered values, such as 10 and 25, do not show where the column ends.
    is_bounded = len(inliers) >= _MIN_DISTINCT_COUNT or np.median(np.diff(inliers)) <= 1
    is_price = is_price or bool(np.mean(np.floor(inliers) % 10 == 9) > 0.5)
    for value, count in zip(distinct[stop:].tolist(), counts[stop:], strict=True):
        min_ratio = 100 if is_price or not is_bounded else 4 if value < 100 else 2
        if count > 1 and value > min_ratio * max(high, range_size):
            sentinels.append(value)
    return tuple(sentinels)
