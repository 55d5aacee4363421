"""The functions that a script may call.

Each module has a table `FUNCTIONS`. A function takes the call's arguments in order, the keyword `count` if
what it returns depends on how many results are asked for, and `first_release` if 0.1.0 gave another result.
Where MATLAB and Octave differ, they follow MATLAB. Only those that need numpy or scipy import them.
"""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import cache
from importlib import import_module
from inspect import signature

from bmc.controller.language.matlab.values import Function as Function
from bmc.controller.language.matlab.values import ScriptError, Stopped, Unsupported, Value

MAX_TEXT = 10_000

_DRAWING = """animatedline annotation area axes axis bar barh bodeoptions box caxis cla clf close colorbar
    colormap contour cool drawnow errorbar figure fill findall findobj fplot gca gcf get getoptions gray grid
    groot hist histogram hold image imagesc jet legend line lines linkaxes loglog mesh meshgrid nexttile ngrid
    pan patch plot plot3 plotyy polar polarplot pzoptions quiver rectangle rotate3d scatter semilogx semilogy
    set setoptions sgrid sgtitle shg snapnow stairs stem subplot subtitle surf text tiledlayout timeoptions
    title view xlabel xlim xline xticklabels xticks ylabel ylim yline yticklabels yticks yyaxis zgrid zlabel
    zoom"""
_PRINTING_AND_TIDYING = """addpath array2table audiowrite beep cd char class clc clock commandwindow
    controlSystemDesigner csvwrite date datestr datetime dbstop dec2bin dec2hex diary disp display dlmwrite
    doc echo exit exportgraphics fclose fdatool fdisp fflush filterDesigner fopen format fprintf fputs
    fullfile fwrite graphics_toolkit help home int2str ls mat2str mfilename mkdir more newline now num2hex
    num2str pause pidTuner pkg print printf printsys puts pwd quit rng save saveas savefig simulink sound
    soundsc sprintf stdout strcat string strjoin strrep strtrim table tic toc type ver version vpa warning
    which who whos workspace writematrix writetable"""
_TOOLS = """bdclose colordef cputime datacursormode dbclear ginput ident linearSystemAnalyzer pidtool rehash
    signalAnalyzer sptool systemIdentification uiwait waitforbuttonpress whitebg"""
_RESPONSES = """allmargin bandwidth bodemag bodeplot cond damp dbode dimpulse diskmargin dlsim dnyquist dstep
    filterAnalyzer filtfilt freqs fvtool getPeakGain gram grpdelay hsvd impulse impulseplot
    initial iopzmap isminphase isproper isstable lsim lsiminfo lsimplot ltiview margin nichols nicholsplot
    nyquist nyquistplot ode23 ode45 periodogram phasedelay phasez pwelch pzmap pzplot residue residuez
    rlocfind rlocus rlocusplot rltool sigma sisotool snr sosfilt spectrogram step stepDataOptions stepinfo
    stepplot stepz svd thd unwrap xcorr zerophase zplane"""
_TEST_SIGNALS = """audioread awgn chirp csvread cumtrapz gensig importdata interp1 median rand randi randn
    readmatrix readtable rms sawtooth square std trapz var"""
# Arithmetic on these rounds and saturates, which is not followed. Scripts use them to print the words.
_MACHINE_NUMBERS = """bitand bitshift fi fimath int16 int32 int64 int8 numerictype quantize quantizer single
    typecast uint16 uint32 uint64 uint8"""
PASSED_OVER = frozenset(
    " ".join([_DRAWING, _PRINTING_AND_TIDYING, _TOOLS, _RESPONSES, _TEST_SIGNALS, _MACHINE_NUMBERS]).split()
)
"""What these return is there to be looked at. It is an error only if the checked system depends on it."""
PRINTS = frozenset({"disp", "display", "fprintf", "printf", "sprintf", "num2str", "mat2str"})
DEFERRED = frozenset({"bode", "fft", "ifft", "filter", "freqresp", "freqz", "impz"})
"""Mostly looked at too, but computed if the checked system depends on them, as when they set a gain."""
DECIDING = frozenset(
    {"floor", "ceil", "fix", "round", "mod", "rem", "sign", "nextpow2", "logical", "isequal"}
    | {"find", "nnz", "any", "all", "assert"}
)
"""The last bit of an argument can change the result altogether, so they are given what doubles would hold."""

_MODULES = (
    *("elementary", "arrays", "linear", "models", "design", "estimators"),
    *("filters", "fir", "sections", "responses"),
)
_signature = cache(signature)


def _tables(first_release: bool = False) -> Iterator[Mapping[str, Function]]:
    modules = ("first_release",) * first_release + _MODULES
    return (import_module(f"{__name__}.{module}").FUNCTIONS for module in modules)


def find(name: str, first_release: bool = False) -> Function | None:
    return next((table[name] for table in _tables(first_release) if name in table), None)


def knows(name: str) -> bool:
    return name in PASSED_OVER or find(name) is not None


def names() -> list[str]:
    return [name for table in _tables() for name in table]


def misspelt(name: str, variables: Iterable[str]) -> str:
    """The end of a message. Most unknown names are real functions, so only a very near one is suggested."""
    known = {word.lower(): word for word in (*names(), *variables)}
    near = get_close_matches(name.lower(), known, n=1, cutoff=0.87)
    return f"; did you mean {known[near[0]]}?" if near and abs(len(near[0]) - len(name)) < 2 else ""


def call(
    name: str, function: Function, arguments: Sequence[Value], count: int, first_release: bool
) -> Sequence[Value]:
    """A fault may be only a form of the call that is not supported, so it gives an unknown result."""
    parameters = _signature(function)
    offered = {"count": count, "first_release": first_release}
    keywords = {key: value for key, value in offered.items() if key in parameters.parameters}
    try:
        parameters.bind(*arguments, **keywords)
    except TypeError:
        raise Unsupported(f"{name} with {len(arguments)} arguments is not supported") from None
    try:
        with warnings.catch_warnings():
            # numpy and scipy warn when a result is not to be trusted.
            warnings.simplefilter("error", RuntimeWarning)
            warnings.simplefilter("ignore", UserWarning)
            result = function(*arguments, **keywords)
    except Stopped:
        raise
    except (ScriptError, ValueError, ArithmeticError, RuntimeWarning) as error:
        raise Unsupported(f"{name}: {error}") from None
    return result if isinstance(result, tuple) else (result,)
