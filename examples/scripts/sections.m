% An elliptic low-pass for CMSIS-DSP. zp2sos puts the whole gain into the first section.
[z, p, k] = ellip(6, 0.5, 70, 0.15);
sos = zp2sos(z, p, k);
preset = 'cmsis-q15';
input_range = [-0.25 0.25];
error_limit = 0.01;
