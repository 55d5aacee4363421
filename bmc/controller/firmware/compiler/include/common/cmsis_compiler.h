/* A stand-in for CMSIS-Core: its attributes, and its saturating and dual-multiply intrinsics. */
#pragma once
#include <stdint.h>

#define __ASM __asm
#define __INLINE inline
#define __STATIC_INLINE static inline
#define __STATIC_FORCEINLINE static inline
#define __WEAK __attribute__((weak))
#define __PACKED __attribute__((packed))
#define __ALIGNED(n) __attribute__((aligned(n)))
#define __RESTRICT __restrict

static inline int64_t __bmc_clamp(int64_t x, int64_t low, int64_t high)
{
    return x > high ? high : x < low ? low : x;
}

static inline int32_t __SSAT(int32_t x, uint32_t bits)
{
    return (int32_t)__bmc_clamp(x, -(1LL << (bits - 1)), (1LL << (bits - 1)) - 1);
}

static inline uint32_t __USAT(int32_t x, uint32_t bits)
{
    return (uint32_t)__bmc_clamp(x, 0, (1LL << bits) - 1);
}

static inline uint8_t __CLZ(uint32_t x)
{
    return x ? (uint8_t)__builtin_clz(x) : 32;
}

static inline uint32_t __ROR(uint32_t x, uint32_t n)
{
    return n % 32 ? x >> n % 32 | x << (32 - n % 32) : x;
}

/* CMSIS-DSP has its own versions of the rest, unless it is told that the core has the DSP extension. */
#if defined(ARM_MATH_DSP) || !(defined(ARM_MATH_TYPES_H_) || defined(_ARM_MATH_TYPES_H_) || defined(_ARM_MATH_H))
#define __bmc_low(x) ((int32_t)(int16_t)(uint16_t)(x))
#define __bmc_high(x) ((int32_t)(x) >> 16)
#define __PKHBT(x, y, n) (((uint32_t)(x) & 0xFFFFu) | ((uint32_t)(y) << (n) & 0xFFFF0000u))
#define __PKHTB(x, y, n) (((uint32_t)(x) & 0xFFFF0000u) | ((uint32_t)((int32_t)(y) >> (n)) & 0xFFFFu))

static inline int32_t __QADD(int32_t x, int32_t y)
{
    return (int32_t)__bmc_clamp((int64_t)x + y, INT32_MIN, INT32_MAX);
}

static inline int32_t __QSUB(int32_t x, int32_t y)
{
    return (int32_t)__bmc_clamp((int64_t)x - y, INT32_MIN, INT32_MAX);
}

static inline uint32_t __QADD16(uint32_t x, uint32_t y)
{
    return __PKHBT(__SSAT(__bmc_low(x) + __bmc_low(y), 16), __SSAT(__bmc_high(x) + __bmc_high(y), 16), 16);
}

static inline uint32_t __QSUB16(uint32_t x, uint32_t y)
{
    return __PKHBT(__SSAT(__bmc_low(x) - __bmc_low(y), 16), __SSAT(__bmc_high(x) - __bmc_high(y), 16), 16);
}

static inline uint64_t __SMLALD(uint32_t x, uint32_t y, uint64_t sum)
{
    return sum + (uint64_t)((int64_t)__bmc_low(x) * __bmc_low(y) + (int64_t)__bmc_high(x) * __bmc_high(y));
}

/* These wrap in the processor, and set its Q flag: an overflow. */
static inline uint32_t __SMLAD(uint32_t x, uint32_t y, uint32_t sum)
{
    return (uint32_t)(int32_t)(int64_t)__SMLALD(x, y, (uint64_t)(int64_t)(int32_t)sum);
}

static inline uint32_t __SMUAD(uint32_t x, uint32_t y)
{
    return __SMLAD(x, y, 0);
}
#endif
