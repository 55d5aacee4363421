format long
wanted = [0.70710678 -0.31830989];
steps = 2^8; tries = 0;
while true
  tries += 1;
  den = [1, round(wanted*steps)/steps];
  if max(abs(den(2:3) - wanted)) < 1e-3, break; end
  steps = steps*2;
endwhile
num = fliplr(den);
