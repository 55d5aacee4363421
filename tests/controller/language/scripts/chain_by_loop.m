n = 5;
A = zeros(n);
for k = 1:n
    A(k, k) = 0.9 - k/10;
    if k < n, A(k, k+1) = 0.25; end
end
B = zeros(n, 1); B(end) = 1;
C = (n:-1:1) / 10;
C(2:2:end) = -C(2:2:end);
D = [];
D(1) = 0;
