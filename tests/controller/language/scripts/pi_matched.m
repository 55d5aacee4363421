# Octave's own comments, and an integrator under the matched method
s = tf("s");
Dz = c2d(3 * (s + 4) / s, 1/200, "matched");
