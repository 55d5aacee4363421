% A lead compensator from its phase margin
s = tf('s');
phi = 50*pi/180;  wc = 12;
alpha = (1 - sin(phi)) / (1 + sin(phi));
T = 1/(wc*sqrt(alpha));
lead = 2.5*(T*s + 1)/(alpha*T*s + 1);
Ts = 1e-2;
controller = c2d(lead, Ts, 'tustin');
