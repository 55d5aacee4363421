pkg load signal
fs = 8000; fc = 1200;
[num, den] = butter(4, fc/(fs/2));
[h, w] = freqz(num, den, 64);
gain_db = 20*log10(abs(h));
disp(max(gain_db))
