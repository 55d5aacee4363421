% A CIC decimator for a 10-bit ADC: three integrators, one sample in 8 kept, and three combs.
integrator = [1 0 0 1 -1 0];
comb = [1 -1 0 1 0 0];
sos = [integrator; integrator; integrator; comb; comb; comb];
decimation = [1 1 8 1 1 1];

int_bits = 19;           % 10 + 3 log2(8)
frac_bits = 0;
input_range = [-512 511];
error_limit = 0;
