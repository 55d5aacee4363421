N = 11; n = 0:N-1; mid = (N - 1)/2;
window = @(n) 0.54 - 0.46*cos(2*pi*n./(N-1));
num = 0.3*sinc(0.3*(n - mid)) .* window(n);
num = num./sum(num);
den = 1;
