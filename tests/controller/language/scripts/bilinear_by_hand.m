Ac = [-3 1; 0 -7]; Bc = [1 0; 2 1]; Cc = [1 -1]; T = 1/50;
W = inv(eye(2) - Ac*T/2);
A = W*(eye(2) + Ac*T/2);
B = (eye(2) - Ac*T/2) \ Bc * T;
C = Cc / (eye(2) - Ac*T/2);
D = Cc*W*Bc*T/2;
