num = 60*[1 2];
den = conv([1 1], [1 4 40]);
G = tf(num, den);
Gd = c2d(G, 0.02);
