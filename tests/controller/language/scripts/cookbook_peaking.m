params.f0 = 1e3; params.Fs = 48e3;
params.Q = 1/sqrt(2);
kind = 'peaking';
w0 = 2*pi*params.f0/params.Fs; alpha = sin(w0)/(2*params.Q);
amp = 10^(6/40);
switch kind
  case {'low', 'lowpass'}
    num = [1 2 1] * (1 - cos(w0))/2;
    den = [1+alpha -2*cos(w0) 1-alpha];
  case 'peaking'
    num = [1 + alpha*amp, -2*cos(w0), 1 - alpha*amp];
    den = [1 + alpha/amp  -2*cos(w0)  1 - alpha/amp];
  otherwise
    error('no such kind');
end
