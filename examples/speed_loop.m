% The speed loop of a motor: a PI at 1 kHz, in 16 bits, whose drive is limited. It has no anti-windup.
Ts = 0.001;
plant = c2d(tf(1.5, [0.4 1]), Ts);
controller = pid(2, 12, 0, 0, Ts);
output_limit = [-1 1];

int_bits = 4;
frac_bits = 12;
input_range = [-1 1];            % the speed that is asked for
response_limit = [-1.2 1.2];     % the speed that the motor may reach
