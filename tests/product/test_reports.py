import csv
import io
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from vcd.reader import TokenKind, tokenize

from bmc import InputError, Report, Result, Scope, Trace, Verdict
from bmc.output import atomic, c_comment, c_identifier
from bmc.report.html import page
from bmc.report.junit import junit
from bmc.report.model import Heading, Problem
from bmc.report.plots import svg
from bmc.report.waves import save_csv, save_vcd
from bmc.report.wording import label, short
from bmc.result import Chart, Diagram, Edge, Series, Table

NASTY = '=<script>"$x^$ &\x1b[2J\x01]]>'
RUN = Trace(
    "run",
    [
        {"b": "TRUE", "n": "-3", "r": "1/4", "mode": "up"},
        {"b": "FALSE", "n": "5", "r": "1/3", "mode": "down"},
    ],
    loop=1,
)
HOSTILE = Result(
    NASTY,
    Verdict.VIOLATED,
    Scope.UNBOUNDED,
    NASTY,
    notes=[NASTY],
    traces=[Trace(NASTY, [{NASTY: NASTY}], note=NASTY)],
    tables=[Table(NASTY, [NASTY], [[NASTY]])],
    model=NASTY,
    saved=NASTY,
)
REPORT = Report([Heading(NASTY, [NASTY]), HOSTILE, Problem(NASTY, InputError(NASTY))])


def test_each_verdict_and_scope_has_words_of_its_own():
    answers = [(Verdict.HOLDS, scope) for scope in Scope] + [(Verdict.VIOLATED, Scope.STATISTICAL)]
    answers += [(verdict, Scope.BOUNDED) for verdict in Verdict if verdict is not Verdict.HOLDS]
    assert len({label(Result("p", verdict, scope, bound=9)) for verdict, scope in answers}) == len(answers)


def test_users_text_stays_text_in_html():
    tags, texts = set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.handle_data = texts.append
    parser.feed(page(REPORT.entries) + HOSTILE._repr_html_() + REPORT._repr_html_())
    assert "img" in tags and not tags & {"script", "link"}
    assert NASTY in texts


def test_users_text_stays_text_in_junit_csv_c_and_the_terminal(tmp_path):
    assert "<script>" in ElementTree.fromstring(junit(REPORT.entries).encode()).find(".//testcase").get(
        "name"
    )
    save_csv([HOSTILE], tmp_path / "t.csv")
    with open(tmp_path / "t.csv", newline="") as stream:
        assert list(csv.reader(stream)) == [["step", f"'{NASTY}"], ["0", f"'{NASTY}"]]
    assert "\x1b" not in str(REPORT)
    assert c_comment("a */ b /* c ??/\n") == "/* a * / b / * c ? ?/  */"
    assert [c_identifier(name) for name in ("do", "2nd order", "x")] == ["do_", "v2nd_order", "x"]


def test_unknown_does_not_pass_in_junit():
    results = [Result(verdict.value, verdict, Scope.BOUNDED, model="m") for verdict in Verdict]
    cases = ElementTree.fromstring(junit(results).encode()).iter("testcase")
    assert [case[0].tag for case in cases] == ["system-out", "failure", "error", "system-out"]


def test_a_value_change_dump_holds_each_kind_of_value(tmp_path):
    save_vcd([Result("p", Verdict.VIOLATED, Scope.UNBOUNDED, traces=[RUN])], tmp_path / "t.vcd")
    tokens = list(tokenize(io.BytesIO((tmp_path / "t.vcd").read_bytes())))
    names = {token.var.id_code: token.var.reference for token in tokens if token.kind is TokenKind.VAR}
    values = {name: [] for name in names.values()}
    for token in tokens:
        if token.kind.name.startswith("CHANGE") and token.kind is not TokenKind.CHANGE_TIME:
            values[names[token.data.id_code]].append(token.data.value)
    assert values == {
        "b": ["1", "0"],
        "n": [2**32 - 3, 5],
        "r": [0.25, pytest.approx(1 / 3)],
        "mode": ["up", "down"],
        "in_loop": ["0", "1"],
    }


def test_each_kind_of_figure_is_drawn():
    chart = Chart(NASTY, "bits", "error", [Series(NASTY, [1, 2], [0.1, 0.01])], "log")
    diagram = Diagram("plant", ["s"], [Edge("s", "s", "tick", runs=["faulty"]), Edge("s", "t", NASTY, True)])
    drawn = svg(Result("p", Verdict.VIOLATED, Scope.UNBOUNDED, figures=[chart, diagram]))
    assert {"bits", "tick", "faulty", "unobservable"} <= set(ElementTree.fromstring(drawn).itertext())
    assert b"for ever" in svg(Result("p", Verdict.VIOLATED, Scope.UNBOUNDED, traces=[RUN]))


def test_a_long_trace_is_abridged_around_its_mark():
    trace = Trace("run", [{"x": str(k * k)} for k in range(1000)], marked=500)
    text = str(Report([Result("p", Verdict.VIOLATED, Scope.UNBOUNDED, traces=[trace])]))
    assert "250000  <- here" in text and len(text.splitlines()) < 60


def test_numbers_of_any_length_are_shortened():
    assert short("1" + "0" * 9000 + "/3" + "0" * 9000) == "0.3333333"
    assert short("18446744073709551615") == "18446744073709551615"


def test_a_failed_write_leaves_the_old_file(tmp_path):
    with atomic(tmp_path / "f") as stream:
        stream.write("old")
    with pytest.raises(KeyboardInterrupt), atomic(tmp_path / "f") as stream:
        stream.write("new")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
