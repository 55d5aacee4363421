lag = zpk([-2], [-0.2, -30, -45], 400);
Dz = c2d(lag, 0.01, 'matched');
