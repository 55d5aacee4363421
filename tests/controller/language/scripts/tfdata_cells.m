G = tf([1 3], [1 2 10]);
[n, d] = tfdata(c2d(G, 0.1, 'tustin'));
num = n{1}; den = d{1};
