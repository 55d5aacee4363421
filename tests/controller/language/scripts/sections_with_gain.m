[z, p, k] = butter(4, 0.2, 'high');
[sos, g] = zp2sos(z, p, k);
