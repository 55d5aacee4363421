"""The functions that a script may call.

Each module has a table `FUNCTIONS`. A function takes the call's arguments in order, and the keyword `count`
if what it returns depends on how many results are asked for. Only those that need numpy or scipy import them.
"""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from inspect import signature

from bmc.controller.language.matlab.values import Matrix, ScriptError, Value, is_discrete

Function = Callable[..., Value | tuple[Value, ...]]

MAX_TEXT = 10_000

_DRAWING = """animatedline annotation area axes axis bar barh bodeoptions box caxis cla clf close colorbar
    colormap contour drawnow errorbar figure fill findall findobj fplot gca gcf get getoptions grid groot hist
    histogram hold image imagesc legend line lines linkaxes loglog mesh meshgrid nexttile ngrid patch plot
    plot3 plotyy polar polarplot pzoptions quiver rectangle scatter semilogx semilogy setoptions sgrid sgtitle
    shg stairs stem subplot subtitle surf text tiledlayout timeoptions title view xlabel xlim xline
    xticklabels xticks ylabel ylim yline yticklabels yticks yyaxis zgrid zlabel zoom"""
_PRINTING_AND_TIDYING = """addpath array2table audiowrite beep cd cell char class clc clock csvwrite date
    datestr datetime dec2bin dec2hex diary disp display dlmwrite echo exportgraphics fclose fdisp fflush fopen
    format fprintf fputs fullfile fwrite graphics_toolkit home int2str lower mat2str mfilename mkdir more
    newline now num2hex num2str pause pkg print printf printsys puts pwd rng save saveas savefig sound soundsc
    sprintf stdout strcat string strjoin strrep strtrim table tic toc upper vpa warning who whos writematrix
    writetable"""
_RESPONSES = """allmargin bandwidth bodemag bodeplot cond damp dbode dimpulse dlsim dstep fft fftshift
    filterAnalyzer filtfilt freqs fvtool gram grpdelay hsvd ifft impulse impulseplot initial iopzmap
    isminphase isstable lsim lsiminfo lsimplot ltiview margin nichols nyquist nyquistplot ode23 ode45
    periodogram phasedelay phasez pwelch pzmap pzplot residue residuez rlocfind rlocus rltool sigma sisotool
    snr sosfilt spectrogram step stepDataOptions stepinfo stepplot stepz svd thd unwrap xcorr zerophase
    zplane"""
_TEST_SIGNALS = """audioread awgn chirp csvread cumtrapz gensig importdata interp1 median rand randi randn
    readmatrix readtable rms sawtooth square std trapz var"""
# Arithmetic on these rounds and saturates, which is not followed. Scripts use them to print the words.
_MACHINE_NUMBERS = """bitand bitshift fi fimath int16 int32 int64 int8 numerictype quantize quantizer single
    typecast uint16 uint32 uint64 uint8"""
PASSED_OVER = frozenset(
    " ".join([_DRAWING, _PRINTING_AND_TIDYING, _RESPONSES, _TEST_SIGNALS, _MACHINE_NUMBERS]).split()
)
"""What these return is there to be looked at. It is an error only if the checked system depends on it."""
DEFERRED = frozenset({"bode", "filter", "freqresp", "freqz", "impz"})
"""Mostly looked at too, but computed if the checked system depends on them, as when they set a gain."""
FILTER_DESIGNS = frozenset(
    {"butter", "cheby1", "cheby2", "ellip", "fir1", "bilinear", "iirnotch", "iirpeak", "tf2sos", "zp2sos"}
)

_MODULES = ("elementary", "arrays", "linear", "models", "design", "filters", "responses")
_FOR_CONTINUOUS_TIME = frozenset({"bilinear", "c2d", "c2dm", "lqr", "lqe", "care", "lyap", "expm"})
_ARGUMENTS_WITH_PERIOD = {"c2d": 2, "filt": 2, "tf": 3, "zpk": 4, "ss": 5, "pid": 5, "pidstd": 5}
MAKES_SYSTEMS = FILTER_DESIGNS.union(_ARGUMENTS_WITH_PERIOD)
_CONNECTIONS = frozenset({"feedback", "inv", "minreal", "parallel", "reg", "series", "ss2ss"})
_KEEPS_TIME_BASE = frozenset(
    {
        "tfdata",
        "ssdata",
        "zpkdata",
        "tf2ss",
        "ss2tf",
        "tf2zp",
        "zp2tf",
        "tf2zpk",
        "tf2sos",
        "zp2sos",
        "sos2tf",
    }
)


def _tables() -> Iterator[Mapping[str, Function]]:
    return (import_module(f"{__name__}.{module}").FUNCTIONS for module in _MODULES)


def find(name: str) -> Function | None:
    return next((table[name] for table in _tables() if name in table), None)


def names() -> list[str]:
    return [name for table in _tables() for name in table]


def call(name: str, function: Function, arguments: Sequence[Value], count: int) -> Sequence[Value]:
    from bmc.controller.language.matlab.systems import is_continuous

    parameters = signature(function)
    keywords = {"count": count} if "count" in parameters.parameters else {}
    try:
        parameters.bind(*arguments, **keywords)
    except TypeError:
        raise ScriptError(f"{name} with {len(arguments)} arguments is not supported") from None
    try:
        with warnings.catch_warnings():
            # numpy and scipy warn when a result is not to be trusted.
            warnings.simplefilter("error", RuntimeWarning)
            warnings.simplefilter("ignore", UserWarning)
            result = function(*arguments, **keywords)
    except (ScriptError, ValueError, ArithmeticError, RuntimeWarning) as error:
        raise ScriptError(f"{name}: {error}") from None
    results = result if isinstance(result, tuple) else (result,)
    if name in _KEEPS_TIME_BASE and any(map(is_continuous, arguments)):
        return [replace(part, analog=True) if isinstance(part, Matrix) else part for part in results]
    return results


def takes_continuous_time(name: str, arguments: Sequence[Value], results: Sequence[Value]) -> bool:
    from bmc.controller.language.matlab.systems import is_continuous

    if name == "lqr" and not isinstance(arguments[0], Matrix):
        return False
    return name in _FOR_CONTINUOUS_TIME or any(map(is_continuous, results))


def may_be_discrete(name: str, arguments: Sequence[Value]) -> bool:
    """Whether a call that cannot be computed may give a discrete system."""
    if name in FILTER_DESIGNS or len(arguments) >= _ARGUMENTS_WITH_PERIOD.get(name, math.inf):
        return True
    return name in MAKES_SYSTEMS | _CONNECTIONS and any(map(is_discrete, arguments))
