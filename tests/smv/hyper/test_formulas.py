"""HyperLTL on SMV models as users meet it: both syntaxes, explanations, replay and bad input."""

import random
import re
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks.hyper import registers
from bmc.engines.budget import Budget
from bmc.errors import InputError
from bmc.result import Scope, Verdict
from bmc.smv.check import plan
from bmc.smv.options import SmvOptions
from bmc.smv.read import read
from bmc.smv.replay import replay
from bmc.source import Inputs, Source

EXAMPLES = Path(__file__).parents[3] / "examples" / "hyper"
ENGINES = ("bdd", "smt")

# low shows the secret from step 2 on.
LEAK = """MODULE main
FROZENVAR high : boolean;
VAR pc : 0..3; low : boolean; mode : {idle, busy}; cell : array 0..1 of boolean; p1-on : boolean;
ASSIGN
  init(pc) := 0; next(pc) := min(pc + 1, 3);
  init(low) := FALSE; next(low) := pc = 1 ? high : low;
  mode := pc = 3 ? idle : busy;
  cell[0] := high; cell[1] := !high; p1-on := low;
DEFINE halt := pc = 3; N := 1;
"""
DOOMED_IF_P = """FROZENVAR p : boolean; VAR c : 0..7;
ASSIGN init(c) := 0; next(c) := min(c + 1, 7); TRANS !(p & c = 7)"""


def load(models, formula, **options):
    models = [models] if isinstance(models, str) else models
    sources = tuple(Source.of(f"m{number}.smv", text) for number, text in enumerate(models))
    options = SmvOptions(**options)
    return read(Inputs(sources, {"spec": Source.of("f.hq", formula)}), options), options


def check(models, formula, engine="bdd", **options):
    """The formula's result, which must survive replay."""
    model, options = load(models, formula, engine=engine, **options)
    result = plan(model, options).tasks[0].attempts[0].run(Budget(60))
    assert not result.has_evidence() or replay(model, options, result, False).reproduced is not False
    return result


def truth(result):
    return result.verdict is Verdict.HOLDS if result.is_final() else None


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("Forall A . Forall B . G(low[A] = low[B])", False),
        ("forall A. forall B. G({low}_A <-> {low}_B)", False),
        ('forall A. forall B. G {"pc"_A = "pc"_B}', True),
        ("forall A. forall B. G {pc}_A = {pc}_B & X {pc = 1 & !low}_B", True),
        ('forall A. exists B. "cell[0]"_A <-> !"cell[0]"_B', True),
        ("forall pi1. exists pi2. G({p1-on}_pi1 <-> {low}_pi2) & 1 & !0", True),
        ("forall A. !{low}_A W {low & high}_A", True),
        ("forall A. " + "!{low}_A W " * 30 + "G {high}_A", True),
        ("forall A. !{low}_A U {low & high}_A", False),
        ("Forall A . Exists B . high[B] = X X low[A]", True),
        ("Forall A . ~high[A] & high[A] = FALSE", True),  # (~high & high) = FALSE
        ("Forall A . G(~low[A] | high[A])", True),
        ("Forall A . FG halt[A] & XX(pc[A] = 2)", True),
        ("Forall A . low[A] R ~halt[A] U halt[A]", False),  # (low R ~halt) U halt needs low
        ("Forall X . Forall G . X(pc[X] + 1 > pc[G] * 2 - 1) & F(mode[G] = idle)", True),
        ("Forall A . Exists B . G(cell[N][A] = cell[0][B])", True),
        ("Forall A . G((pc + 1 in {1, 2, 3, 4})[A]) -- a comment", True),
        ("Forall A . G(case halt[A] : pc[A]; TRUE : 3; esac = 3);", True),
        ("Exists A . Exists B . F(low[A] != low[B])", True),
        ("Exists A . Forall B . G(low[B] -> low[A])", True),
        ("Exists A . Forall B . G(low[A] = low[B])", False),
        ("Forall A . Exists B . Forall C . G((high[A] != high[B]) & (pc[B] = pc[C]))", True),
    ],
)
def test_syntax_and_meaning(formula, expected):
    assert truth(check(LEAK, formula)) == expected


def test_enum_constants_compare_by_name_across_models():
    other = "MODULE main VAR state : {off, busy, idle};"
    formula = "Forall A . Exists B . G(mode[A] = state[B])"
    assert truth(check([LEAK, other], formula))
    assert truth(check([LEAK, other + " INVAR state != idle"], formula)) is False


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("model", "formula", "summary"),
    [
        ("checker_leaky", "determinism", "runs A and B part at step 1: reply[A] = "),
        (
            "mask_leaky",
            "noninterference",
            "runs A and B have no partner C: the last candidate dies at step 1",
        ),
        ("robot", "plan", "witnessed by run A, whatever B may do"),
    ],
)
def test_examples_are_explained_and_replay(model, formula, summary, engine):
    texts = (EXAMPLES / f"{model}.smv").read_text(), (EXAMPLES / f"{formula}.hq").read_text()
    result = check(*texts, engine)
    assert result.summary.startswith(summary)
    assert {trace.layout for trace in result.traces} == {"beside"}
    assert replay(*load(*texts), result, False).reproduced
    if model.endswith("leaky"):
        repaired = (EXAMPLES / f"{model.replace('leaky', 'repaired')}.smv").read_text()
        assert truth(check(repaired, texts[1]))
        assert replay(*load(repaired, texts[1]), result, True).reproduced is False


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("semantics", "value"), [("pes", "0"), ("opt", "1"), ("hpes", "1"), ("hopt", "1")])
def test_the_bounded_value_is_not_the_verdict(engine, semantics, value):
    result = check(LEAK, "Forall A . Exists B . G(high[A] != high[B])", engine, bound=3, semantics=semantics)
    assert result.values == {"bounded": value} and truth(result)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("model", "formula", "expected"),
    [
        pytest.param(
            "VAR c : 0..7; ASSIGN init(c) := 0; next(c) := min(c + 1, 7); DEFINE halt := c > 0;",
            "Forall A . Exists B . G(c[B] < 7)",
            False,
            id="a halt that does not freeze",
        ),
        pytest.param(
            DOOMED_IF_P,
            "Forall A . Exists B . p[B]",
            False,
            id="a partner that deadlocks",
        ),
        pytest.param(
            DOOMED_IF_P,
            "Forall A . Exists B . ~p[A] & ~p[B]",
            True,
            id="a counterexample that deadlocks",
        ),
        pytest.param(
            "FROZENVAR p : boolean; FAIRNESS !p", "Forall A . Exists B . p[B]", False, id="an unfair partner"
        ),
        pytest.param(
            "VAR p : boolean; FAIRNESS p",
            "Exists A . Forall B . G(p[A] -> F p[B]) & G F p[A]",
            True,
            id="fair",
        ),
        pytest.param(
            "VAR p : boolean;", "Forall A . Exists B . G(p[B] = F G p[A])", True, id="a partner that foresees"
        ),
    ],
)
def test_no_false_conclusion(model, formula, expected, engine):
    for bound in (2, 10):
        found = truth(check(f"MODULE main {model}", formula, engine, bound=bound))
        assert found == expected or (found is None and engine == "smt")


def test_what_a_bound_cannot_settle_is_marked():
    model = "MODULE main VAR c : 0..99; ASSIGN init(c) := 0; next(c) := min(c + 1, 99);"
    result = check(model, "Forall A . Forall B . G(c[A] + c[B] < 100)", "smt", bound=5)
    assert (result.verdict, result.scope, result.bound) == (Verdict.HOLDS, Scope.BOUNDED, 5)
    assert (
        check(model, "Exists A . Forall B . F(c[A] + c[B] > 99)", "smt", bound=5).verdict is Verdict.UNKNOWN
    )


def test_wide_words_need_no_enumeration():
    model = """MODULE main VAR h : 0..65535; key : 0..{}; out : 0..65535;
        ASSIGN init(out) := 0; next(out) := (h + key) mod 65536;"""
    formula = "Forall A . Forall B . Exists C . G((h[A] = h[C]) & (out[B] = out[C]))"
    assert truth(check(model.format(65535), formula))
    for bound, value in ((0, "1"), (1, "0")):
        result = check(model.format(65534), formula, bound=bound, semantics="opt")
        assert truth(result) is False and result.values == {"bounded": value}


@pytest.mark.parametrize(
    "formula",
    [
        "Forall A . Forall B . (low[0][A] != low[0][B]) R (low[40][A] = low[40][B])",
        "Forall A . Exists B . G ~high[0][B] & G(low[40][A] = low[40][B])",
        "Forall A . Forall B . Exists C . G(high[0][A] = high[0][C]) & G(low[40][B] = low[40][C])",
    ],
)
def test_runs_that_agree_on_many_registers(formula):
    assert truth(plan(*load(registers(40), formula)).tasks[0].attempts[-1].run(Budget(60)))


def test_integers():
    model = """MODULE main VAR h : integer; l : integer; out : integer;
        ASSIGN init(out) := 0; next(out) := out + {};"""
    formula = "Forall A . Forall B . (l[A] != l[B]) R (out[A] = out[B])"
    assert truth(check(model.format("l"), formula, "auto"))
    assert truth(check(model.format("l + h"), formula, "auto")) is False
    assert truth(check(model.format("l"), "Forall A . Exists B . X(out[B] > out[A])", "auto", bound=2))


def test_reals_over_boolean_variables():
    model = "MODULE main VAR b : boolean; DEFINE y := toint(b) * 0.5;"
    assert truth(check(model, "Forall A . Exists B . G(y[A] < y[B])", "auto")) is False


def test_inputs_can_be_read():
    model = "MODULE main IVAR i : 0..2; VAR o : 0..2; ASSIGN init(o) := 0; next(o) := i;"
    for engine in ENGINES:
        assert truth(check(model, "Forall A . Forall B . (i[A] != i[B]) R (o[A] = o[B])", engine))
        assert truth(check(model, "Forall A . Exists B . X(i[B] > i[A])", engine, bound=3)) is False
        assert check(model, "Exists A . X(i[A] > 2)", engine, bound=1, semantics="opt").values == {
            "bounded": "0"
        }


@pytest.mark.parametrize(
    "formula", ["Forall A . Forall B . G(low[A] = low[B])", "Forall A . Exists B . G ~low[A]"]
)
def test_tampered_evidence_does_not_reproduce(formula):
    result = check(LEAK, formula)
    first, *others = result.traces

    def innocent(trace):
        calm = {"high": "FALSE", "low": "FALSE", "p1-on": "FALSE", "cell[0]": "FALSE", "cell[1]": "TRUE"}
        return replace(trace, steps=[step | calm for step in trace.steps])

    for traces in (
        [],
        [first, first, first],
        [replace(first, steps=first.steps[:1], loop=None), *others],
        [replace(first, steps=first.steps[1:]), *others],
        [replace(first, loop=0), *others],
        [innocent(trace) for trace in result.traces],
    ):
        assert replay(*load(LEAK, formula), replace(result, traces=traces), False).reproduced is False
    assert replay(*load(LEAK, formula), replace(result, verdict=Verdict.HOLDS), False).reproduced is False


@pytest.mark.parametrize(
    ("formula", "models", "place", "message"),
    [
        ("Forall A . G low[B]", 1, "1:18", "the trace B is not quantified"),
        ("forall A.\n G {low}_B", 1, "2:10", "the trace B is not quantified"),
        ("Forall A . G lwo[A]", 1, "1:14", "lwo is not declared in m0.smv; did you mean low"),
        ("forall A. G {pc = 1 & hihg}_A", 1, "1:23", "hihg is not declared"),
        ("forall A. G {pc = }_A", 1, "1:18", "unexpected end of input"),
        ("Forall A . G low", 1, "1:14", "say which trace low is read on"),
        ("Forall A . Exists A . low[A]", 1, "1:19", "quantified twice"),
        ("Forall A . Exists B . low[A]", 3, "1:19", "2 quantifiers but 3 models"),
        ("Forall A . Forall B . Exists C . low[A]", 2, "1:30", "3 quantifiers but 2 models"),
        ("G low[A]", 1, "1:1", "begins with a quantifier"),
        ("Forall A . G pc[A]", 1, "1:14", "expected a boolean"),
        ("Forall A . G(pc[A] = 1 & low[A])", 1, "1:20", "= binds most loosely"),
        ("Forall A . G(low[A] = TRUE & high[A] = TRUE)", 1, "1:21", "can be read in two ways"),
        ("Forall A . Forall B . high[A] = high[B] -> G(low[A] = low[B])", 1, "1:31", "two ways"),
        ("Forall A . G(Exists B . low[B])", 1, "1:21", "all quantifiers come first"),
        ("Forall A . G(low[A] -> Y low[A])", 1, "1:26", "past operators are not supported"),
        ("Forall A . F[0,3] low[A]", 1, "1:15", "bounded temporal operators are not supported"),
        ("Forall A . G(low[A]", 1, "1:20", "unexpected end of input"),
        ("Forall A . next(low[A])", 1, "1:12", "cannot read next"),
        ("forall A. {F low}_A", 1, "1:12", "belongs outside the atom"),
        ("Forall A . G(1 / pc[A] = 0)", 1, "1:16", "zero"),
    ],
)
def test_bad_formulas_are_refused_with_their_position(formula, models, place, message):
    with pytest.raises(InputError, match=f"^f.hq:{place}: .*{re.escape(message)}"):
        plan(*load([LEAK] * models, formula))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("VAR x : 0..3; x : 0..3;", "x is declared twice"),
        ("VAR x : 0..3; ASSIGN next(x) := x + 1;", "when x = 3"),
    ],
)
def test_an_error_in_a_model_is_in_its_own_names(model, message):
    with pytest.raises(InputError, match=f"^m0.smv:1:.* {message}"):
        plan(*load(f"MODULE main {model}", "Forall A . Exists B . G(x[A] = x[B])"))


def test_mutated_formulas_give_a_model_or_a_positioned_error():
    rng = random.Random(0)
    seeds = [
        "Forall A . Exists B . G((pc[A] + 1 = pc[B]) -> F cell[N][B]) U ~(mode[A] in {idle, busy})",
        'forall A. exists B. ({pc = 1}_A W !"low"_B) <-> X {"pc"_A < "pc"_B} & 1',
    ]
    pieces = [piece for text in seeds for piece in re.findall(r"\w+|\S", text)] + [
        "9" * 30,
        "1e999999999",
        "self",
    ]
    for _ in range(300):
        words = re.findall(r"\w+|\W", rng.choice(seeds))
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(words))
            words[at : at + rng.randint(0, 2)] = rng.choices(pieces, k=rng.randint(0, 1))
        try:
            plan(*load(LEAK, "".join(words)))
        except InputError as error:
            assert error.file == "f.hq" and error.line == 1, error


def test_command_line_reports_a_model_without_fair_runs(cli, tmp_path):
    (tmp_path / "stuck.smv").write_text("MODULE main VAR c : 0..1; INIT c = 0 TRANS c = 0 & next(c) = 1")
    (tmp_path / "f.hq").write_bytes(b"\xef\xbb\xbfForall A .\r\nExists B . G(c[A] != c[B])\r\n")
    ran = cli("check", "stuck.smv", "--spec", "f.hq", "--json")
    verdicts = {result["property"]: result["verdict"] for result in ran.results}
    assert verdicts == {"f": "holds", "consistency": "violated", "deadlock": "violated"}
    assert cli("replay", ran.results[2]["saved"]).status == 1


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        (r"G(*pc[A] = pc[B]* /\ (~low[A] \/ high[A]))", Verdict.HOLDS),
        (r"G(*pc[A]=2* <-> *pc[B]=2*) /\ F~(*pc[A] != 3*)", Verdict.HOLDS),
        ("\n# the secret shows\nG(*pc[A]=3* -> (low[A] <-> low[B]))", Verdict.VIOLATED),
        ("G(pc[A] * 2 = pc[B] * 2)", Verdict.HOLDS),
    ],
)
def test_the_syntax_of_hyperqb_1(body, verdict):
    assert check(LEAK, f"forall A. forall B. {body}").verdict is verdict


@pytest.mark.parametrize(
    ("formula", "message", "column"),
    [
        (r"forall A. low[A] /\ high[A] \/ halt[A]", "different connectives need brackets", 29),
        ("Forall A . Exists B . E t . G(low[A][t] = low[B][t])", "asynchronous HyperLTL", 23),
    ],
)
def test_neighbouring_dialects_are_refused_by_name(formula, message, column):
    with pytest.raises(InputError, match=message) as caught:
        load(LEAK, formula)
    assert caught.value.column == column


def test_without_a_bound_a_late_leak_of_an_infinite_model_is_found():
    model = """MODULE main FROZENVAR high : boolean; VAR clock : integer;
    ASSIGN init(clock) := 0; next(clock) := clock + 1; DEFINE low := clock = 45 & high;"""
    result = check(model, "Forall A . Forall B . G(low[A] = low[B])", engine="smt")
    assert result.verdict is Verdict.VIOLATED and result.traces[0].marked == 45
