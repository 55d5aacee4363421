%% Speed of a DC motor, sampled with a zero-order hold
clear all; close all; clc
pkg load control
J = 0.02; b = 0.15; Km = 0.03; R = 1.2; L = 0.4;
A = [-b/J   Km/J
     -Km/L  -R/L];
B = [0; 1/L];
C = [1 0]; D = 0;
motor = ss(A, B, C, D);
sampled = c2d(motor, 0.05, 'zoh')
