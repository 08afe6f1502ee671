"""Tail areas that the standard library lacks."""

import math
import sys
from functools import lru_cache

_SMALLEST = sys.float_info.min


def _beta_cdf(x: float, a: float, b: float) -> float:
    """The regularized incomplete beta function, by its continued fraction (DLMF 8.17.22)."""
    if not 0 < x < 1:
        return float(x >= 1)
    if x > (a + 1) / (a + b + 2):
        return 1 - _beta_cdf(1 - x, b, a)
    fraction, upper, lower = 1.0, 1.0, 0.0
    for step in range(1, 100_000):
        m = step // 2
        top = -(a + m) * (a + b + m) if step % 2 else m * (b - m)
        term = top * x / ((a + step - 1) * (a + step))
        lower = 1 / (1 + term * lower or _SMALLEST)
        upper = 1 + term / upper or _SMALLEST
        fraction *= upper * lower
        if abs(upper * lower - 1) < 1e-15:
            break
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta) / (a * fraction)


def fair_coin_tail(k: int, n: int) -> float:
    """P(at most k heads in n tosses). Never a false zero."""
    if n <= 200:
        return sum(math.comb(n, heads) for heads in range(k + 1)) / (1 << n)
    return max(_beta_cdf(0.5, n - k, k + 1), _SMALLEST)


def f_tail(inverse: float, df: float, other_df: float) -> float:
    """P(F is at least 1 / `inverse`), so that a denominator of zero needs no care."""
    return _beta_cdf(other_df * inverse / (other_df * inverse + df), other_df / 2, df / 2)


def t_two_sided(t: float, df: float) -> float:
    return max(_beta_cdf(df / (df + t * t), df / 2, 0.5), _SMALLEST)


@lru_cache(maxsize=1024)
def t_critical(alpha: float, df: float) -> float:
    """The t whose two tails hold `alpha`, for df of 1 or more."""
    low, high = 0.0, 1 / alpha
    while high - low > 1e-10:
        middle = (low + high) / 2
        low, high = (middle, high) if t_two_sided(middle, df) > alpha else (low, middle)
    return high
