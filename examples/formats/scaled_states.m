% Every word has 16 bits, with the binary point where its signal needs it.
A = [0.95 0; 0.01 0.6];
B = [1; 0];
C = [0.02 1.5];
D = 0;

int_bits = 1;
frac_bits = 15;
coefficient_bits = 16;
accumulator = 'wide';
formats.x1 = [6 10];     % reaches 20
formats.y1 = [2 14];
input_range = [-1 1];
error_limit = 0.002;
