% An observer-based controller for a voice-coil stage. Its states are in metres, m/s and amperes,
% so they differ in size by five powers of ten.
Ts = 2e-4; mass = 0.2; force = 6; R = 3; L = 2e-3;
plant = c2d(ss([0 1 0; 0 -2 force/mass; 0 -force/L -R/L], [0; 0; 1/L], [1 0 0], 0), Ts);
[Ap, Bp, Cp, Dp] = ssdata(plant);
gain = dlqr(Ap, Bp, diag([1e6 50 0.1]), 1/12^2);
observer = place(Ap', Cp', exp(-2*pi*Ts*[250 280 310]))';
controller = ss(Ap - Bp*gain - observer*Cp, observer, gain, 0, Ts);

input_range = [-2e-4 2e-4];
error_limit = 2e-7;
