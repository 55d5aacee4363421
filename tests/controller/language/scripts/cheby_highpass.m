[num,den]=cheby1(3,0.5,.3,'high');realization='TDFII';
