w = 2*pi*50;
resonant = 0.4 + tf([2*30*5 0], [1 2*5 w^2]);
controller = c2d(resonant, 1e-4, 'prewarp', w);
