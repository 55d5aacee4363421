% Eight peaking bands at 48 kHz, in CMSIS-DSP's Q31 biquads.
fs = 48000; Q = 1.4;
centres = [100 200 400 800 1600 3200 6400 12800];
decibels = [4 -3 2 -5 3 -2 5 -4];
sos = zeros(8, 6);
for i = 1:8
    w = 2*pi*centres(i)/fs; g = 10^(decibels(i)/40); a = sin(w)/(2*Q);
    sos(i, :) = [1 + a*g, -2*cos(w), 1 - a*g, 1 + a/g, -2*cos(w), 1 - a/g] / (1 + a/g);
end
preset = 'cmsis-q31';
input_range = [-0.125 0.125];
error_limit = 1e-4;
