% An anti-aliasing filter with a specification in frequency. In 16 bits its pass band leaves the mask.
fs = 8000;
[z, p, k] = ellip(4, 0.5, 50, 120 / (fs / 2));
sos = zp2sos(z, p, k);

int_bits = 2;
frac_bits = 14;

magnitude_mask = [  0  120  -0.6    0.1     % from, to (Hz), least, most (dB)
                  400 4000  -Inf  -48  ];
