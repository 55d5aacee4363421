"""The static functions that the emitted code may call.

None relies on signed overflow, on shifting a negative number, or on converting a value that does not fit.
"""

import re
from string import Template

_WIDE_TYPE = """\
/* Two's complement in 32-bit limbs, lowest first: some values need {bits} bits. */
#define LIMBS {limbs}
typedef struct {{ uint32_t limb[LIMBS]; }} wide_t;

/* Unrolled, the limbs stay in registers. gcc does that only when asked. */
#if defined(__GNUC__) && __GNUC__ >= 8 && LIMBS <= 6 && !defined(__OPTIMIZE_SIZE__)
#define UNROLLED _Pragma("GCC unroll 6")
#define INLINED inline __attribute__((always_inline))
#else
#define UNROLLED
#define INLINED inline
#endif"""

_STANDARD = {
    "round_floor": """\
/* a / 2^bits, rounded down. Compilers make this one arithmetic shift. */
static inline $T round_floor$N($T a, int bits)
{
    return a >= 0 ? a >> bits : -1 - ((-1 - a) >> bits);
}""",
    "round_zero": """\
/* a / 2^bits, rounded towards zero. */
static inline $T round_zero$N($T a, int bits)
{
    return round_floor$N(a + (a < 0 ? (($T)1 << bits) - 1 : 0), bits);
}""",
    "round_nearest": """\
/* a / 2^bits, rounded to nearest. A tie goes away from zero. */
static inline $T round_nearest$N($T a, int bits)
{
    return round_floor$N(a + (($T)1 << (bits - 1)) - (a < 0), bits);
}""",
    "round_convergent": """\
/* a / 2^bits, rounded to nearest. A tie goes to the even word. */
static inline $T round_convergent$N($T a, int bits)
{
    return round_floor$N(a + (($T)1 << (bits - 1)) - 1 + (round_floor$N(a, bits) & 1), bits);
}""",
    "clamp": """\
static inline $T clamp$N($T a, $T low, $T high)
{
    return a < low ? low : a > high ? high : a;
}""",
    "wrap": """\
/* a, as a two's complement word of so many bits. */
static inline $T wrap$N($T a, int bits)
{
    const $T top = ($T)1 << (bits - 1);
    return a >= -top && a < top ? a : (a & (top - 1)) - (a & top);
}""",
}
_WIDE = {
    "widened": """\
static INLINED wide_t widened(int64_t a)
{
    wide_t r;
    UNROLLED for (int i = 0; i < LIMBS; i++)
        r.limb[i] = i < 2 ? (uint32_t)((uint64_t)a >> 32 * i) : a < 0 ? UINT32_MAX : 0;
    return r;
}""",
    "narrowed": """\
static INLINED int64_t narrowed(wide_t a)
{
    const uint64_t low = (uint64_t)a.limb[1] << 32 | a.limb[0];
    return low >> 63 ? -1 - (int64_t)~low : (int64_t)low;
}""",
    "power_of_two": """\
static INLINED wide_t power_of_two(int bits)
{
    wide_t r = {{0}};
    r.limb[bits / 32] = (uint32_t)1 << bits % 32;
    return r;
}""",
    "plus": """\
static INLINED wide_t plus(wide_t a, wide_t b)
{
    uint64_t carry = 0;
    UNROLLED for (int i = 0; i < LIMBS; i++, carry >>= 32) {
        carry += (uint64_t)a.limb[i] + b.limb[i];
        a.limb[i] = (uint32_t)carry;
    }
    return a;
}""",
    "minus": """\
static INLINED wide_t minus(wide_t a, wide_t b)
{
    uint64_t carry = 1;
    UNROLLED for (int i = 0; i < LIMBS; i++, carry >>= 32) {
        carry += (uint64_t)a.limb[i] + (UINT32_MAX - b.limb[i]);
        a.limb[i] = (uint32_t)carry;
    }
    return a;
}""",
    "times": """\
static INLINED wide_t times(wide_t a, wide_t b)
{
    wide_t r = {{0}};
    UNROLLED for (int i = 0; i < LIMBS; i++) {
        uint64_t carry = 0;
        UNROLLED for (int j = 0; i + j < LIMBS; j++, carry >>= 32) {
            carry += (uint64_t)a.limb[i] * b.limb[j] + r.limb[i + j];
            r.limb[i + j] = (uint32_t)carry;
        }
    }
    return r;
}""",
    "is_less": """\
static INLINED int is_less(wide_t a, wide_t b)
{
    return (int)(minus(a, b).limb[LIMBS - 1] >> 31);
}""",
    "round_floor_wide": """\
static INLINED wide_t round_floor_wide(wide_t a, int bits)
{
    const uint32_t sign = a.limb[LIMBS - 1] >> 31 ? UINT32_MAX : 0;
    UNROLLED for (int i = 0, from = bits / 32; i < LIMBS; i++, from++) {
        const uint64_t low = from < LIMBS ? a.limb[from] : sign;
        const uint64_t high = from + 1 < LIMBS ? a.limb[from + 1] : sign;
        a.limb[i] = (uint32_t)((high << 32 | low) >> bits % 32);
    }
    return a;
}""",
    "round_zero_wide": """\
static INLINED wide_t round_zero_wide(wide_t a, int bits)
{
    const int negative = is_less(a, widened(0));
    return round_floor_wide(negative ? plus(a, minus(power_of_two(bits), widened(1))) : a, bits);
}""",
    "round_nearest_wide": """\
static INLINED wide_t round_nearest_wide(wide_t a, int bits)
{
    const wide_t bias = minus(power_of_two(bits - 1), widened(is_less(a, widened(0))));
    return round_floor_wide(plus(a, bias), bits);
}""",
    "round_convergent_wide": """\
static INLINED wide_t round_convergent_wide(wide_t a, int bits)
{
    const int even = round_floor_wide(a, bits).limb[0] % 2 == 0;
    return round_floor_wide(plus(a, minus(power_of_two(bits - 1), widened(even))), bits);
}""",
    "wrap_wide": """\
static INLINED wide_t wrap_wide(wide_t a, int bits)
{
    const wide_t turns = round_floor_wide(plus(a, power_of_two(bits - 1)), bits);
    return minus(a, times(turns, power_of_two(bits)));
}""",
    "exactly": """\
/* x times 2^bits, which is an integer. An infinity or a NaN is 2^beyond in size. */
static INLINED wide_t exactly(double x, int bits, int beyond)
{
    int exponent;
    if (!isfinite(x))
        return times(widened(x > 0 ? 1 : -1), power_of_two(beyond));
    const wide_t significand = widened((int64_t)ldexp(frexp(x, &exponent), 53));
    exponent += bits - 53;
    if (exponent < 0)
        return round_floor_wide(significand, -exponent);
    return times(significand, power_of_two(exponent));
}""",
}
_FUNCTIONS = {
    **{
        f"{name}{bits}": Template(text).substitute(T=f"int{bits}_t", N=bits)
        for bits in (32, 64)
        for name, text in _STANDARD.items()
    },
    **_WIDE,
}
"""Each after those that it calls."""


def definitions(code: str, wide_bits: int) -> list[str]:
    """Those that `code` needs."""
    needed: list[str] = []
    words = set(re.findall(r"\w+(?=\()|wide_t", code))
    for name, definition in reversed(_FUNCTIONS.items()):
        if name in words:
            needed.insert(0, definition)
            words.update(re.findall(r"\w+", definition))
    return [_WIDE_TYPE.format(bits=wide_bits, limbs=-(-wide_bits // 32))] * ("wide_t" in words) + needed
