m = 2; c = 0.6; k = 8; Ts = 0.04;
Ac = [0 1; -k/m -c/m]; Bc = [0 1/m]';
M = expm([Ac Bc; zeros(1, 3)] * Ts);
A = M(1:2, 1:2);
B = M(1:end-1, end);
C = [1 0; 0 1];
D = zeros(size(C, 1), size(B, 2));
