% A low-pass filter of 1,024 taps, on a multiply-accumulate unit with 24-bit words.
h = fir1(1023, 0.05);

int_bits = 3;
frac_bits = 21;
accumulator = 'wide';
input_range = [-1 1];
error_limit = 2e-4;
