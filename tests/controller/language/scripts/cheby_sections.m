[b, a] = cheby1(6, 1, 0.25);
sos = tf2sos(b, a);
