"""exp and log for compiled loops, accurate to about one unit in the last place.

A call to the C library's versions stops a loop from vectorising. These are plain arithmetic and are inlined.
"""

import math
from typing import Any

from numba import types
from numba.extending import intrinsic

from algorithms.core.compiled import compiled

# ln 2 in two parts, the first so short that its product with an exponent is exact.
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
# Adding this rounds a small float to a whole number, which then sits in the lowest bits.
_ROUNDER, _ROUNDER_BITS = 1.5 * 2.0**52, 0x4338000000000000
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_SMALLEST_NORMAL = 2.0**-1022

# Chebyshev-economised series: (eʳ − 1 − r)/r² for |r| ≤ ½ ln 2; (2 artanh(s)/s − 2)/s² for s² ≤ 0.0294.
_EXP = (
    0.5000000000000001,
    0.1666666666666667,
    0.04166666666662413,
    0.008333333333326136,
    0.001388888891721154,
    0.00019841269874817515,
    2.4801521299750923e-05,
    2.75572554044176e-06,
    2.7620086491464514e-07,
    2.5105215165649368e-08,
)
_LOG = (
    0.666666666666667,
    0.3999999999989895,
    0.28571428626199113,
    0.22222211101879027,
    0.18182891314269,
    0.15331654528864483,
    0.1461722010170369,
)


@intrinsic  # type: ignore[untyped-decorator]
def _reinterpret(context: Any, value: Any) -> Any:
    """The bits of a float as an integer, or the reverse."""
    result = types.int64 if value == types.float64 else types.float64

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return result(value), generate


# Both functions depend on the order of their sums, so they allow fusing but no reordering.
@compiled(fastmath={"contract"}, forceinline=True)
def exp(x: float) -> float:
    """eˣ, and exactly 0 below x = −708, where denormal results would slow the arithmetic that follows."""
    rounded = x * (1 / math.log(2.0)) + _ROUNDER
    k = rounded - _ROUNDER
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    c, r2 = _EXP, r * r
    even = c[0] + r2 * (c[2] + r2 * (c[4] + r2 * (c[6] + r2 * c[8])))
    odd = c[1] + r2 * (c[3] + r2 * (c[5] + r2 * (c[7] + r2 * c[9])))
    mantissa = 1.0 + (r + r2 * (even + r * odd))
    value: float = _reinterpret(_reinterpret(mantissa) + (_reinterpret(rounded) << 52))
    value = value if x <= 709.782712893384 else x + math.inf  # NaN stays NaN
    return 0.0 if x < -708.0 else value


@compiled(fastmath={"contract"}, forceinline=True)
def log(x: float) -> float:
    """ln x: −inf at 0 and NaN below."""
    denormal = x < _SMALLEST_NORMAL
    bits = _reinterpret(x * (2.0**54 if denormal else 1.0))
    # x = 2ᵏ(1 + f) with √½ ≤ 1 + f < √2. The offset keeps the shifted number positive.
    exponent = ((bits - _SQRT_HALF_BITS + (1023 << 52)) >> 52) & 0x7FF
    k = _reinterpret(exponent + _ROUNDER_BITS) - (_ROUNDER + (1077.0 if denormal else 1023.0))
    f = _reinterpret(bits - ((exponent - 1023) << 52)) - 1.0
    s = f / (2.0 + f)
    c, s2 = _LOG, s * s
    s4 = s2 * s2
    series = s2 * (c[0] + s4 * (c[2] + s4 * (c[4] + s4 * c[6]))) + s4 * (c[1] + s4 * (c[3] + s4 * c[5]))
    half_square = 0.5 * f * f
    value: float = k * _LN2_HIGH + (f - (half_square - (s * (half_square + series) + k * _LN2_LOW)))
    value = value if x < math.inf else x
    value = -math.inf if x == 0.0 else value
    return math.nan if x < 0.0 else value
