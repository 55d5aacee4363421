"""The speed of emitted C, against the plain loop that an engineer would write for the same outputs."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from string import Template

import numpy as np

import bmc
from benchmarks.measure import print_table
from bmc.source import Source

_BIQUADS = Template("""
#include <stdint.h>
static const $word c[$count][5] = {$table};
static $word s[$count][4];
$word plain($word x)
{
    for (int i = 0; i < $count; i++) {
        $sum sum = ($sum)c[i][0] * x + ($sum)c[i][1] * s[i][0] + ($sum)c[i][2] * s[i][1]
            + ($sum)c[i][3] * s[i][2] + ($sum)c[i][4] * s[i][3];
        s[i][1] = s[i][0]; s[i][0] = x; s[i][3] = s[i][2]; s[i][2] = x = ($word)(sum $shift);
    }
    return x;
}
""")
_FIR = Template("""
#include <stdint.h>
#include <string.h>
static const $word c[$count] = {$table};
static $word s[$count];
$word plain($word x)
{
    $sum sum = 0;
    memmove(s, s + 1, sizeof s - sizeof x);
    s[$count - 1] = x;
    for (int i = 0; i < $count; i++)
        sum += ($sum)c[i] * s[i];
    return ($word)(sum $shift);
}
""")
_MAIN = Template("""
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include "f.h"
f_word plain(f_word x);
static f_word in[$samples], ours[$samples], theirs[$samples];
static f_state state;
int main(void)
{
    double best[2] = {1e9, 1e9};
    int same = 1;
    for (int k = 0; k < $samples; k++)
        in[k] = (f_word)((rand() / (double)RAND_MAX - 0.5) * $scale / 16);
    f_init(&state);
    for (int round = 0; round < 15; round++) {
        clock_t start = clock();
        for (int k = 0; k < $samples; k++)
            f_step(&state, in + k, ours + k);
        clock_t middle = clock();
        for (int k = 0; k < $samples; k++)
            theirs[k] = plain(in[k]);
        const double spent[2] = {middle - start, clock() - middle};
        for (int i = 0; i < 2; i++)
            best[i] = spent[i] < best[i] ? spent[i] : best[i];
        for (int k = 0; k < $samples; k++)
            same &= ours[k] == theirs[k];
    }
    const double ns = 1e9 / CLOCKS_PER_SEC / $samples;
    printf("%f %f %d\\n", best[0] * ns, best[1] * ns, same);
}
""")


def equalizer(seed):
    """Eight peaking bands at 48 kHz, with random centres, gains and widths."""
    rng, rows = np.random.default_rng(seed), []
    for centre in np.geomspace(60, 14000, 8) * rng.uniform(0.8, 1.2, 8):
        w, g = 2 * np.pi * centre / 48000, 10 ** (rng.uniform(-6, 6) / 40)
        a = np.sin(w) / (2 * rng.uniform(0.7, 4))
        row = 1 + a * g, -2 * np.cos(w), 1 - a * g, 1 + a / g, -2 * np.cos(w), 1 - a / g
        rows.append(" ".join(f"{x:.15g}" for x in row))
    return f"sos = [{'; '.join(rows)}];"


def timed(folder, text, preset):
    """The plain loop takes its coefficients from the header for CMSIS-DSP."""
    files = bmc.emit(Source.of("f.m", f"{text} preset = '{preset}';"))
    header, is_fir = files["f_cmsis.h"], "fir" in preset
    count = int(re.search(r"_(?:STAGES|TAPS) (\d+)", header)[1])
    entries = re.findall(r"[^\s,]+", re.search(r"= {([^}]*)}", header)[1])
    bits = 0 if preset.endswith("f32") else int(preset[-2:])
    shift = bits - int((re.search(r"state, (\d+)\)", header) or [0, 0])[1])
    files["plain.c"] = (_FIR if is_fir else _BIQUADS).substitute(
        word=f"int{bits + 1}_t" if bits else "float",
        sum="int64_t" if bits else "float",
        count=count,
        table=", ".join(entries[:count] if is_fir else entries),
        shift=f">> {shift}" if bits else "",
    )
    files["main.c"] = _MAIN.substitute(samples=5000 if is_fir else 300000, scale=2.0**bits)
    for name, content in files.items():
        (folder / name).write_text(content)
    subprocess.run(["gcc", "-O2", "f.c", "plain.c", "main.c", "-o", "timed"], cwd=folder, check=True)
    ours, plain, same = subprocess.check_output([folder / "timed"], text=True).split()
    return float(ours), float(plain), float(ours) / float(plain), "yes" if same == "1" else "NO"


def rows(folder):
    for seed in (11, 12, 13):
        yield f"8-band equalizer {seed}, Q31", *timed(folder, equalizer(seed), "cmsis-q31")
    yield "8-band equalizer 11, float32", *timed(folder, equalizer(11), "cmsis-f32")
    for numbers in ("q15", "q31", "f32"):
        text = "num = fir1(4095, 0.13); den = 1;"
        yield f"4,096-tap FIR, {numbers}", *timed(folder, text, f"cmsis-fir-{numbers}")


def main():
    if not shutil.which("gcc"):
        print("\nThe speed of emitted C is skipped: gcc is not installed.")
        return
    with tempfile.TemporaryDirectory() as name:
        columns = ["design", "emitted, ns a sample", "plain loop, ns", "ratio", "same outputs"]
        print_table("Emitted C under gcc -O2", columns, rows(Path(name)))


if __name__ == "__main__":
    main()
