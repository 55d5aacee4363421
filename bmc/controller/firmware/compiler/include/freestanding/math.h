/* A stand-in, for a target whose C library does not come with the compiler. */
#pragma once
#define M_E 2.7182818284590452354
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define isnan(x) __builtin_isnan(x)
#define isinf(x) __builtin_isinf(x)
#define isfinite(x) __builtin_isfinite(x)

#ifdef __cplusplus
extern "C" {
#endif
#define __bmc_1(name) double name(double); float name##f(float);
#define __bmc_2(name) double name(double, double); float name##f(float, float);
__bmc_1(fabs) __bmc_1(sqrt) __bmc_1(floor) __bmc_1(ceil) __bmc_1(round) __bmc_1(trunc) __bmc_1(rint)
__bmc_1(sin) __bmc_1(cos) __bmc_1(tan) __bmc_1(asin) __bmc_1(acos) __bmc_1(atan)
__bmc_1(sinh) __bmc_1(cosh) __bmc_1(tanh) __bmc_1(exp) __bmc_1(log) __bmc_1(log10)
__bmc_2(fmin) __bmc_2(fmax) __bmc_2(fmod) __bmc_2(pow) __bmc_2(atan2) __bmc_2(hypot) __bmc_2(copysign)
long lround(double), lroundf(float), lrint(double), lrintf(float);
#ifdef __cplusplus
}
#endif
