% The design of smooth.c: a Butterworth low-pass at a twentieth of the sampling rate.
[b, a] = butter(2, 0.1);
