Kp = 1.2; Ki = 0.8; Kd = 0.05; Tf = 0.02;
Cs = pid(Kp, Ki, Kd, Tf);
controller = c2d(Cs, 0.005, 'tustin');
fprintf('Kp = %g; done, 100%%\n', Kp);
