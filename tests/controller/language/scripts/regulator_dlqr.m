g = 9.81; l = 0.5;
pendulum = c2d(ss([0 1; g/l -0.1], [0; 1/l], eye(2), zeros(2, 1)), 0.02);
[F, G, H, J] = ssdata(pendulum);
[K, S, e] = dlqr(F, G, diag([10 1]), 0.5);
A = F - G*K; B = G; C = H(1, :); D = J(1);
clear pendulum e
