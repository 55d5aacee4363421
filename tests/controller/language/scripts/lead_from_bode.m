try
  pkg load control
catch
end
s = tf('s');
G = 40/(s*(s+2));
wc = 9; Ts = 0.01;
[mag, ph] = bode(G, wc);
phi = 50 - (180 + ph) + 5;
alpha = (1 - sind(phi))/(1 + sind(phi));
T = 1/(wc*sqrt(alpha));
controller = c2d(sqrt(alpha)/mag * (T*s + 1)/(alpha*T*s + 1), Ts, 'tustin');
