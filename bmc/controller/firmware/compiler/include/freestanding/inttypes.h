/* A stand-in, for a target whose C library does not come with the compiler. */
#include <stdint.h>
