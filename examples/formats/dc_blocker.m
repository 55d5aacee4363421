% A DC blocker in Q15. Truncation alone would leave an offset of up to 256 LSB.
num = [1 -1];
den = [1 -255/256];

int_bits = 1;
frac_bits = 15;
rounding = 'floor';
accumulator = 'wide';
error_feedback = true;
input_range = [-0.45 0.45];
error_limit = 1e-4;
