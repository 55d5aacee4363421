/* The C library classifies a float by its bits, which hides the meaning. The compiler's own tests do not. */
#pragma clang system_header
#include_next <math.h>
#undef isfinite
#undef isinf
#undef isnan
#define isfinite(x) __builtin_isfinite(x)
#define isinf(x) __builtin_isinf(x)
#define isnan(x) __builtin_isnan(x)
