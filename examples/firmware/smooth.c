/* The low-pass filter of smooth.m, in direct form I with Q15 signals and Q14 coefficients. */
#include <stdint.h>

#ifndef SHIFT
#define SHIFT 14
#endif

static int16_t in1, in2, out1, out2;

int16_t step(int16_t in)
{
    int32_t sum = 329 * in + 658 * in1 + 329 * in2 + 25576 * out1 - 10508 * out2;
    int16_t out = (int16_t)(sum >> SHIFT);

    in2 = in1;
    in1 = in;
    out2 = out1;
    out1 = out;
    return out;
}
