1;
function [b, a] = low_shelf(f0, gain_db, fs)
  K = tan(pi*f0/fs);  V = 10^(gain_db/20);
  b = [1 + V*K, V*K - 1];
  a = [1 + K, K - 1];
endfunction

K = 3;
[num, den] = low_shelf(200, 2*K, 48e3);
