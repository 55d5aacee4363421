% A low-pass FIR filter, as the Q15 words that go into a header.
h = round(fir1(16, 0.25) * 2^15);
fprintf('%d, ', h);

int_bits = 2;  frac_bits = 15;
