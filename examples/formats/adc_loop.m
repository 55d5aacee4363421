% A PI controller in float32 that reads a first-order plant through a 12-bit ADC.
Ts = 0.01;
plant = c2d(tf(1, [0.2 1]), Ts);
controller = pid(1.5, 8, 0, 0, Ts);

number_type = 'float32';
adc_bits = 12;
adc_range = [-2.5 2.5];
input_range = [-1 1];
error_limit = 1e-3;
