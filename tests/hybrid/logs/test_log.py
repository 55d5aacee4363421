import random
import tracemalloc
from dataclasses import replace
from fractions import Fraction

import pytest

from bmc.errors import InputError
from bmc.hybrid.logs import csv_blocks as log
from bmc.hybrid.logs.margins import Steps
from bmc.source import decoded
from encoders.hybrid.logic.formulas import both, compare, either, substitute
from encoders.hybrid.logic.syntax import TRUE, Name
from encoders.hybrid.logic.terms import replace as renamed
from encoders.hybrid.modelplex.conditions import conditions_of
from tests.hybrid.helpers import ROBOT, TANK, monitored, problem, replayed
from tests.hybrid.logic.test_algebra import RELATIONS, term

CLEAN = """full,cycle,level,flow,t
2000,2,1000.1,0,0
2000,2,1000.3,0.1,2
2000,2,999.85,-1.5,0.3
2000,2,999.84,0,1
2000,2,999.84,0,1
"""
HEADER, *ROWS = CLEAN.splitlines()


@pytest.fixture
def run(tmp_path):
    def run(text, **options):
        (path := tmp_path / "run.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return monitored(TANK, log=path, **options)[0]

    return run


def table(text):
    names = HEADER.split(",")
    blocks = list(log.Log(decoded([text.encode()]), "run.csv", names, names, ()))
    return [
        list(map(Fraction, rows.row(k)))
        for n, rows in enumerate(blocks)
        for k in range(n > 0, len(rows.lines))
    ]


def test_first_violation_its_condition_and_the_margins(run, tmp_path):
    result = run(CLEAN, margins=tmp_path / "margins.csv")
    assert (result.values["first_violation"], result.values["line"], result.values["rejected"]) == (
        "3",
        "5",
        "1",
    )
    assert "levelpost = level + flowpost*tpost" in result.notes[0]
    assert (tmp_path / "margins.csv").read_text().split() == [
        "step,line,accepted,margin",
        "1,3,1,0",
        "2,4,1,0.3",
        "3,5,0,-0.01",
        "4,6,1,1",
    ]


def test_tolerance_is_the_error_of_each_reading(run):
    assert run(CLEAN, tolerance="level=0.005").verdict == "holds"
    result = run(CLEAN, tolerance="level=0.0049")
    assert result.verdict == "violated" and replayed(TANK, result, tolerance="level=0.0049").reproduced


def test_a_rounded_log_is_told_its_tolerance(run):
    assert any("--tolerance 0.005 accepts" in note for note in run(CLEAN).notes)


def test_a_divisor_within_its_error_of_zero_is_no_violation(tmp_path):
    (log := tmp_path / "run.csv").write_text("r,w\n0.01,0\n0.01,100\n")
    model = problem("[{w := 1/r; r := *;}*] true")
    assert [monitored(model, log=log, tolerance=t)[0].verdict for t in (0.001, 0.1)] == ["holds", "unknown"]


def test_a_forged_monitor_does_not_make_a_good_step_bad(run):
    result = run(CLEAN)
    before, after = result.traces[0].steps
    trace = replace(result.traces[0], steps=[before, {**after, "level": before["level"]}])
    forged = replace(result, traces=[trace], evidence={**result.evidence, "monitor": "false"})
    assert replayed(TANK, result).reproduced and replayed(TANK, forged).reproduced is False


def test_parameters(run):
    good = "\n".join([HEADER, *ROWS[:3]])
    assert run(good).verdict == "holds"
    assert "parameter full" in run(good.replace("2000,2,999", "2001,2,999")).notes[0]
    assert "parameter full" in run(good, settings={"full": 1999}).notes[0]
    assert "cycle > 0" in run(good.replace(",2,1", ",0,1").replace(",2,9", ",0,9")).notes[0]
    assert run(good.replace("full,", "").replace("2000,", ""), settings={"full": 2000}).verdict == "holds"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n,,,,\n# a remark\n"),
        "Tank level log\nsep=,\n\n" + CLEAN.upper(),
        "# " + CLEAN.replace("level", "level [m]").rstrip(),
        CLEAN.replace("2000", "2e3").replace("-", "\u2212"),
        CLEAN.replace("1000.", '"1,000.').replace("000.1", '000.1"').replace("000.3", '000.3"'),
        "\n".join('"' + line.replace(",", '","') + '"' for line in CLEAN.splitlines()),
        "\n".join([HEADER, "m,s,m,m/s,s", *ROWS[:2], HEADER, *ROWS[2:]]),
        "\n".join([f"note,{HEADER}", f"#N/A,{ROWS[0]}", *(f'"a,\nb",{row}' for row in ROWS[1:])]),
    ],
)
@pytest.mark.parametrize("block", [1, 1 << 20])
def test_logs_as_they_are_saved(text, block, monkeypatch):
    monkeypatch.setattr(log, "_BLOCK_CHARACTERS", block)
    assert table(text) == [list(map(Fraction, row.split(","))) for row in ROWS]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("flow", "flux"), ":1: has no column for flow"),
        (CLEAN.replace("-1.5", ""), ":4:4: the cell of column flow is empty"),
        (CLEAN.replace("-1.5", "nan"), "column flow holds 'nan'"),
        (CLEAN.replace("-1.5", "1e-999"), "column flow holds"),
        (CLEAN.replace("-1.5", "-1,5"), ":4: this row has 6 cells"),
        (CLEAN.replace("-1.5", '"-1,5"'), "decimal mark"),
        (CLEAN.replace(",0.3", ""), "none for column t"),
        (CLEAN.replace("full", "level,full"), "2 columns named level"),
        (f'{HEADER}\n"2,000",2,1,0,0\n', "ambiguous"),
        (f"{HEADER}\n{ROWS[0]}\n", "fewer than two rows"),
        (CLEAN.encode("utf-16-le"), "UTF-8"),
        ("", "no header"),
    ],
)
def test_bad_logs(run, text, message):
    with pytest.raises(InputError, match=message):
        run(text)


def test_mutated_logs_give_rows_or_a_placed_error():
    chance, read = random.Random(0), 0
    for _ in range(1000):
        letters = list(CLEAN)
        for _ in range(chance.randint(1, 3)):
            letters[chance.randrange(len(letters))] = chance.choice([*',;."\n\r #e-9\t\0é', ""])
        try:
            read += bool(table("".join(letters)))
        except InputError as error:
            assert error.line
    assert read > 20


@pytest.mark.parametrize("seed", range(60))
def test_blocks_are_judged_exactly(seed):
    chance = random.Random(seed)
    cells = chance.choice(
        [
            ["0", "0.1", "0.2", "-0.3", "2", "-3"],
            ["0.1", "0.10000000000000001", "0.1000000000000000055511151231257827", "2", "0"],
            ["1e150", "-1e-150", "3e99", "1e-99", "0"],
            ["999999999999999", "-999999999999998", "4294967296", "2"],
        ]
    )
    later = {"x": Name("xpost"), "y": Name("ypost")}
    sides = [term(chance, chance.randint(1, 3)) for _ in "abc"]
    atoms = [compare(side, chance.choice(RELATIONS), renamed(side, later)) for side in sides]
    formula = either(both(*atoms[:2]), substitute(atoms[2], {"y": Name("xpost")}))
    monitor = conditions_of(TRUE, formula, {"x": Fraction(1, 10)} if seed % 3 == 0 else {})
    table = [chance.choices(cells, k=2) for _ in range(40)]
    [rows] = log.Log(iter(["x,y\n" + "\n".join(map(",".join, table))]), "run.csv", "xy", "xy", ())
    accepted, margins = Steps(rows, "xy", "xy").judged(monitor)
    for k in range(len(table) - 1):
        values = dict(zip(("x", "y", "xpost", "ypost"), map(Fraction, table[k] + table[k + 1]), strict=True))
        assert accepted[k] == monitor.accepts(values)
        assert margins[k] >= 0 if accepted[k] else margins[k] <= 0


def test_memory_stays_flat(run, tmp_path, monkeypatch):
    monkeypatch.setattr(log, "_BLOCK_CHARACTERS", 1 << 15)
    peaks = []
    for rows in (5_000, 5_000, 100_000):
        (path := tmp_path / "long.csv").write_text(f"{HEADER}\n" + "9,2,1.5,0,1\n" * rows)
        tracemalloc.start()
        [result] = monitored(TANK, log=path)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert result.bound == rows - 1 and len(result.figures[0].series[0].x) <= 2000
    assert peaks[2] < 2 * peaks[1]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_a_log_as_a_spreadsheet_encodes_it(run, encoding):
    assert run(CLEAN.replace("\n", "\r\n").encode(encoding)).values == run(CLEAN).values


@pytest.mark.parametrize(
    ("positions", "options", "outcome"),
    [
        ([11, 15.75, 20], {}, "the state after step 1 (line 3) is unsafe: it breaks x <= wall"),
        ([13, 17.75, 22], {"tolerance": 0.5}, "the first row is unsafe"),
        ([3.01, 7.76, 12.01], {"tolerance": 0.01}, "accepts all"),
        ([3.01, 7.76, 12.01], {"tolerance": 0.009}, "step 2 (line 4) is unsafe"),
        ([11, 15.75, 20], {"candidate": "true"}, "is unsafe"),
    ],
)
def test_a_state_that_breaks_safe_is_a_violation(tmp_path, positions, options, outcome):
    rows = "".join(f"12,1.5,2,0.5,{x},{10 - k},-2,0.5\n" for k, x in enumerate(positions))
    (path := tmp_path / "run.csv").write_text(f"wall,A,B,cycle,x,v,a,t\n{rows}")
    result = monitored(ROBOT, log=path, **options)[0]
    assert outcome in result.summary and (result.verdict == "violated") == ("unsafe" in outcome)
    assert result.verdict == "holds" or replayed(ROBOT, result, **options).reproduced


def test_a_rejection_names_the_condition_that_was_just_missed(tmp_path):
    rows = "12,1,2,0.5,8,3,0,0\n12,1,2,0.5,8,3,-1.9999999999999,0\n"
    (path := tmp_path / "run.csv").write_text(f"wall,A,B,cycle,x,v,a,t\n{rows}")
    [result] = monitored(ROBOT, log=path, kind="controller")
    assert "It breaks apost = -B, where apost is -1.9999999999999 and -B is -2." in result.notes
