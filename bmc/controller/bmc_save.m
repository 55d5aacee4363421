function bmc_save(file, varargin)
%BMC_SAVE Write a designed system, and its settings, as a file that bmc reads.
%   BMC_SAVE(FILE, SYS)         a discrete tf, zpk, ss or pid, or a digitalFilter
%   BMC_SAVE(FILE, B, A)        coefficients as filter takes them; A is 1 for an FIR filter
%   BMC_SAVE(FILE, A, B, C, D)  a discrete state-space system
%   BMC_SAVE(FILE, 'sos', SOS)  second-order sections; add 'G', G for their gains
%
%   Pairs of a setting's name and its value may follow:
%
%       C = pidtune(P, 'PI');
%       bmc_save('speed.m', C, 'plant', P, 'int_bits', 4, 'frac_bits', 12);
%
%   Then run `bmc check speed.m`. Every number is written so that it reads back unchanged.
%   It replaces only a file that it wrote itself. It is for both MATLAB and Octave.

mark = '% Written by bmc_save.';
args = varargin;
for k = 1:numel(args)
    if isa(args{k}, 'string'), args{k} = char(args{k}); end
end
count = find([cellfun(@ischar, args), true], 1) - 1;
if count == 1 && isa(args{1}, 'digitalFilter')
    if isfir(args{1})
        pairs = {'num', tf(args{1}), 'den', 1};
    else
        pairs = {'sos', sections_of(args{1})};
    end
elseif count == 1 && isobject(args{1})
    pairs = {'controller', args{1}};
elseif count == 2
    pairs = {'num', args{1}, 'den', args{2}};
elseif count == 4
    pairs = {'A', args{1}, 'B', args{2}, 'C', args{3}, 'D', args{4}};
elseif count == 0 && ~isempty(args)
    pairs = {};
else
    error('bmc_save: give a system, or B and A, or A, B, C and D, or ''sos'' and the sections');
end
pairs = [pairs, args(count + 1:end)];
if mod(numel(pairs), 2) ~= 0
    error('bmc_save: each setting''s name must be followed by its value');
end

names = pairs(1:2:end);
lines = {mark};
for k = 1:numel(names)
    if ~ischar(names{k}) || isempty(regexp(names{k}, '^[A-Za-z]\w*$', 'once'))
        error('bmc_save: a setting''s name must be a variable name');
    end
    lines{end + 1} = [names{k} ' = ' expression(pairs{2 * k}) ';']; %#ok<AGROW>
end
if any(strcmp(names, 'sos')) && any(strcmp(names, 'G'))
    % bmc takes G for the gains when it has one for each section and one for the output.
    spare = size(pairs{2 * find(strcmp(names, 'sos'))}, 1) + 1 - numel(pairs{2 * find(strcmp(names, 'G'))});
    lines{end + 1} = sprintf('G = [G(:); ones(%d, 1)];', spare);
end

file = char(file);
[~, ~, ending] = fileparts(file);
if isempty(ending), file = [file '.m']; end
if ~isempty(dir(file)) && ~strncmp(fileread(file), mark, numel(mark))
    error('bmc_save: %s exists and was not written by bmc_save; choose another name', file);
end
stream = fopen(file, 'w');
if stream < 0, error('bmc_save: cannot write %s', file); end
fprintf(stream, '%s\n', lines{:});
if fclose(stream) ~= 0, error('bmc_save: cannot write %s', file); end
end

function sos = sections_of(design)
if isprop(design, 'Numerator')
    sos = [design.Numerator, design.Denominator];
else
    sos = design.Coefficients;
end
end

function text = expression(value)
if ischar(value)
    text = ['''' strrep(value, '''', '''''') ''''];
elseif isnumeric(value) || islogical(value)
    text = matrix(double(value));
elseif isa(value, 'lti') || isa(value, 'DynamicSystem')
    text = system_text(value);
else
    error('bmc_save: a %s cannot be written; give its coefficients', class(value));
end
end

function text = system_text(sys)
if ismethod(sys, 'hasdelay') && hasdelay(sys)
    if isct(sys), error('bmc_save: a dead time needs a discrete system; use c2d first'); end
    sys = absorbDelay(sys);
end
if isa(sys, 'ss') || ~issiso(sys)
    [a, b, c, d, period] = ssdata(sys);
    text = ['ss(' matrix(a) ', ' matrix(b) ', ' matrix(c) ', ' matrix(d)];
else
    [num, den, period] = tfdata(sys, 'v');
    text = ['tf(' matrix(num) ', ' matrix(den)];
end
if period < -1, period = -1; end  % Octave's mark for a plain gain.
text = [text ', ' matrix(period) ')'];
end

function text = matrix(x)
if ~isreal(x) || ~all(isfinite(x(:))) || ~ismatrix(x)
    error('bmc_save: expected a matrix of real, finite numbers');
end
rows = cell(1, size(x, 1));
for k = 1:numel(rows)
    rows{k} = strjoin(arrayfun(@number, full(x(k, :)), 'UniformOutput', false), ' ');
end
text = strjoin(rows, '; ');
if isempty(x), text = '[]'; elseif ~isscalar(x), text = ['[' text ']']; end
end

function text = number(x)
% A word such as 3/32768 is written with all its digits, since bmc reads a decimal exactly.
if x * 2^32 == round(x * 2^32) && abs(x) < 2^20
    text = regexprep(sprintf('%.32f', x), '\.?0*$', '');
    return
end
for digits = 15:17
    text = sprintf('%.*g', digits, x);
    if str2double(text) == x, return, end
end
end
