% Removes 50 Hz hum from a signal sampled at 16 kHz, on a processor with a single-precision FPU.
fs = 16000;
w = 2*pi*50/fs;
r = 0.999;
num = r * [1, -2*cos(w), 1];
den = [1, -2*r*cos(w), r^2];

number_type = 'float32';
input_range = [-1 1];
error_limit = 1e-3;
