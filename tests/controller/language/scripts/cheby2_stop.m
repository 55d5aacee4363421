[num, den] = cheby2(2, 30, [0.3, 0.5], 'stop');
