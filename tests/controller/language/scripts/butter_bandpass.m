Fs = 1e3;
[b,a] = butter(2,[50 120]/(Fs/2));
