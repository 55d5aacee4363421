% The motor of speed_pi.c: 4 rpm for each count of duty, with a time constant of 50 ms.
plant = c2d(tf(4, [0.05 1]), 0.001);
