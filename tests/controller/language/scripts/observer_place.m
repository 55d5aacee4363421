Ts = 0.1;
Ad = [1 Ts; 0 1]; Bd = [Ts^2/2; Ts]; Cd = [1 0];
K = place(Ad, Bd, [0.8+0.1i, 0.8-0.1i]);
L = place(Ad', Cd', [0.4 0.5])';
controller = ss(Ad - Bd*K - L*Cd, L, K, 0, Ts);
