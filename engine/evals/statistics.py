"""How sure a score is, and whether two differ."""

import math
from statistics import NormalDist

# The chance of taking noise for a difference.
SIGNIFICANCE = 0.05
_Z = NormalDist().inv_cdf(1 - SIGNIFICANCE / 2)


def wilson_interval(passed: int, total: int) -> tuple[float, float]:
    share, spread = passed / total, _Z**2 / total
    centre = share + spread / 2
    margin = _Z * math.sqrt((share * (1 - share) + spread / 4) / total)
    return round(max(0.0, (centre - margin) / (1 + spread)), 6), round(min(1.0, (centre + margin) / (1 + spread)), 6)


def mcnemar_p_value(only_first: int, only_second: int) -> float:
    """The exact two-sided test, from how many rows each of two combinations passed where the other did not."""
    rows = only_first + only_second
    ways = tail = 1
    for fewer in range(min(only_first, only_second)):
        ways = ways * (rows - fewer) // (fewer + 1)
        tail += ways
    return min(1.0, 2 * tail / (1 << rows))
