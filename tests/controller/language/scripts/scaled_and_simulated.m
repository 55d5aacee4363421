Fs = 8000; t = (0:Fs-1)/Fs;
r = 0.95; den = [1, -2*r*cos(2*pi*440/Fs), r^2];
num = [1 0 -1];
num = num / max(abs(freqz(num, den, 256)));   % a peak gain of one

x = square(2*pi*440*t); y = zeros(size(x));
for n = 3:length(x)
    y(n) = num*x(n:-1:n-2)' - den(2:3)*y(n-1:-1:n-2)';
end
fprintf('rms %g, words %s\n', sqrt(mean(y.^2)), mat2str(int16(num*2^15)));
