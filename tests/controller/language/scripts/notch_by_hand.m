%{
A notch at the mains frequency.
  %{
  controller = nested comment
  %}
%}
f0 = 50; fs = 1000; r = 0.95;
w0 = 2*pi*f0/fs;
num = real(poly([exp(1i*w0), exp(-1i*w0)]));
den = [1, -2*r*cos(w0), ...  the poles sit just inside
       r^2];
num = num * sum(den) / sum(num);
