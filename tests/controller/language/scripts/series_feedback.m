Ts = 0.02;
z = tf('z', Ts);
inner = feedback(0.3/(z - 0.9), 0.5);
controller = series(inner, (z - 0.7)/(z - 0.2)) + 0.1*z^-1;
