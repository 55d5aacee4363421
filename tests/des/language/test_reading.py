"""The two file formats, the names in options, and the builder."""

import random

import pytest

from bmc.des.builder import Automaton
from bmc.des.check import plan
from bmc.des.options import DesOptions
from bmc.des.read import read
from bmc.errors import InputError
from bmc.source import Inputs, Source
from encoders.des.automata import contains

FSM = "2\n\nidle\t1\t2\ngo\tbusy\tc\to\nslip\tbusy\tuc\tuo\n\nbusy\t0\t1\ngo\tidle\tc\to\n"
GEN = """<Generator name="m">
<Alphabet> go +C+ slip +Co+ </Alphabet>
<States> idle busy </States>
<TransRel>
idle go busy
idle slip busy
busy go idle
</TransRel>
<InitStates> idle </InitStates>
<MarkedStates> idle </MarkedStates>
</Generator>
"""
XML = """<?xml version="1.0" encoding="ISO-8859-1"?>
<!DOCTYPE System SYSTEM "system.dtd">
<Generator name="m" ftype="System"> <!-- a <comment> -->
<Alphabet> <Event name="go"><Controllable/></Event>
<Event name="slip"><Observable value="false"/></Event> </Alphabet>
<StateSet> <State id="4" name="idle"><Initial/><Marked/></State> <State id="9" name="busy"/> </StateSet>
<TransitionRelation>
<Transition x1="9" event="go" x2="4"/> <Transition x1="4" event="go" x2="9"/>
<Transition x1="4" event="slip" x2="9"/>
</TransitionRelation>
</Generator>
"""


def plant_of(*texts, **options):
    sources = [t if isinstance(t, Source) else Source.of("m.gen" if "<" in t else "m.fsm", t) for t in texts]
    return read(Inputs(tuple(sources)), DesOptions(**options))


def meaning(plant):
    (part,) = plant.components
    moves = {(name, e, part.states[y]) for x, name in enumerate(part.states) for e, y in part.moves(x)}
    return moves, dict(plant.symbols), {plant.name(state) for state in plant.initial_states()}


@pytest.mark.parametrize(
    "text",
    [
        FSM,
        FSM.replace("\t", "  "),
        "\ufeff\n" + FSM.replace("\n", "\t\t\r\n"),
        FSM.replace("\n\n", "\n").rstrip(),
        FSM.replace("o\n", "o\t0.5\n"),
        FSM.replace("\tc\to", " c\tO").replace("uc\tuo", "UC\tUO"),
        GEN,
        GEN.replace("idle", '"idle"').replace(" go ", " 'go' ").replace(' name="m">', '> "my name"'),
        GEN.replace("idle go busy", '1 go 2 % by index, with a <tag> and a " in the comment'),
        GEN.replace("idle busy </States>", "idle#7 busy#3 </States>").replace("busy go idle", "3 go 7 0x1"),
        GEN.replace("<States> idle busy </States>", "").replace("+C+", "+O+"),
        GEN.replace("TransRel", "T").replace("InitStates", "I").replace("\n", " " * 70),
        XML,
    ],
)
def test_every_spelling_is_the_same_automaton(text):
    moves = {("idle", "go", "busy"), ("idle", "slip", "busy"), ("busy", "go", "idle")}
    assert meaning(plant_of(text)) == (moves, {"go": "go", "slip": ""}, {"idle"})


def test_an_index_and_a_name_that_look_alike_stay_apart():
    text = '<Generator><S>"2" <Consecutive>2 3</Consecutive></S><T>"2" a 2 2 b 3</T><I>1</I></Generator>'
    moves, _, initial = meaning(plant_of(text))
    assert (moves, initial) == ({("2", "a", "#2"), ("#2", "b", "3")}, {"2"})


def test_tabs_let_names_hold_spaces():
    assert ("at rest", "go on", "busy") in meaning(
        plant_of(FSM.replace("idle", "at rest").replace("go", "go on"))
    )[0]


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("", "1:1", "number of states"),
        (FSM.replace("2\n", "3\n", 1), "1:1", "3 states, but 2"),
        (FSM.replace("go\tidle", "go\tidel"), "8:4", "did you mean idle"),
        (FSM.replace("1\t2", "1\t3"), "7:1", "fewer transitions"),
        (FSM.replace("1\t2", "1\t1"), "5:1", "more transitions"),
        (FSM.replace("0\t1", "0\t999999999999"), "7:8", "file ends"),
        (FSM.replace("idle\tc\to", "idle\tc\tuo"), "8:11", "cannot be both"),
        (FSM.replace("uc\tuo", "uc\tno"), "5:14", "o or uo"),
        (FSM.replace("busy\t0", "idle\t0"), "7:1", "twice"),
        (GEN.replace("busy go", "busy goo"), "7:6", "did you mean go"),
        (GEN.replace("busy go idle", "busy go 3"), "7:9", "index 3"),
        (GEN.replace("busy go idle", "busy go"), "7:6", "incomplete"),
        (GEN.replace("idle slip", '"idle slip'), "6:1", "quote"),
        (GEN.replace("</States>", ""), "11:1", "expected </States>"),
        (
            GEN.replace("busy go idle", "busy go idle <Timing></Timing>"),
            "7:14",
            "<Timing> in <TransRel> is not",
        ),
        (GEN.replace("+C+", "0x1"), "2:15", "+o+ or +O+"),
        (GEN.replace("<InitStates> idle", "<InitStates>"), "1:1", "--initial"),
        (GEN.replace("idle busy", "<Consecutive> 1 999999999 </Consecutive>", 1), "3:10", "limit"),
        ("<a>" * 1000, "1:301", "nest"),
        (GEN + GEN, "12:1", "end of the file"),
    ],
)
def test_bad_files_get_a_position_and_a_cause(text, place, words):
    with pytest.raises(InputError) as caught:
        plant_of(text)
    assert f"{caught.value.line}:{caught.value.column}" == place
    assert words in caught.value.message


@pytest.mark.parametrize(("ending", "text"), [(".fsm", FSM), (".gen", GEN), (".gen", XML)])
def test_a_mutated_file_is_read_or_refused_with_a_position(ending, text):
    rng, outcomes = random.Random(0), set()
    spice = [*"<>\"'%#+/=&\t\n 0é", "9" * 5000, "-1", "0x", "<!--", "<Consecutive>", '""', "²", "\x1c"]
    for _ in range(2500):
        mutant = text
        for _ in range(rng.randint(1, 3)):
            at, other = rng.randrange(len(mutant)), rng.randrange(len(text))
            insert = rng.choice(["", rng.choice(spice), text[other : other + rng.randint(1, 30)]])
            mutant = mutant[:at] + insert + mutant[at + rng.randint(0, 6) :]
        try:
            meaning(plant_of(Source.of("m" + ending, mutant)))
            outcomes.add("read")
        except InputError as error:
            assert error.line and error.column, mutant
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


def secrets(plant):
    states = [
        (x, y)
        for x in range(len(plant.components[0].states))
        for y in range(len(plant.components[-1].states))
    ]
    return {plant.name(s[: len(plant.components)]) for s in states if contains(plant.secret, s)}


def test_states_of_a_composition_are_named_with_bars_and_stars():
    barred = FSM.replace("busy", "a|b")
    assert secrets(plant_of(barred, FSM, secret="a|b|idle, idle|*")) == {"a|b|idle", "idle|idle", "idle|busy"}


def test_commas_within_names_are_understood_unless_ambiguous():
    text = Automaton([("1", "a", "2"), ("2", "a", "1,2"), ("1,2", "a", "3,4")], initial="1").to_source()
    assert secrets(plant_of(text, secret="3,4,1")) == {"3,4", "1"}
    assert secrets(plant_of(text, secret="1\\,2")) == {"1,2"}
    assert secrets(plant_of(text, secret=["1", "2"])) == {"1", "2"}
    with pytest.raises(InputError, match="two ways"):
        plant_of(text, secret="1,2")


def test_a_shared_event_needs_every_owner_and_is_hidden_if_any_hides_it():
    blocker = Automaton([(0, "x", 0)], initial=0, events="slip").to_source()
    hider = Automaton([(0, "go", 0)], initial=0, unobservable="go").to_source()
    plant = plant_of(FSM, blocker, hider)
    assert set(plant.moves((0, 0, 0))) == {("go", (1, 0, 0)), ("x", (0, 0, 0))}
    assert plant.symbols["go"] == ""


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"fault": "slp"}, "--fault: there is no event 'slp'; did you mean slip"),
        ({"unobservable": "go,zzz"}, "no event 'zzz'; there are go, slip"),
        ({"secret": "Busy"}, "--secret: there is no state 'Busy'; did you mean busy"),
        ({"initial": ""}, "--initial: there is no state ''"),
        ({"mask": {"slip": "m"}}, "unobservable"),
        ({"mask": {"go": ""}}, "--unobservable hides"),
        ({"properties": "diagnosable"}, "did you mean diagnosability"),
        ({"properties": "opacity"}, "initial-state-opacity or current-state-opacity"),
        ({"properties": "k-step-opacity"}, "needs --secret and --steps"),
        ({"steps": 2}, "--steps applies only"),
        ({"settings": {"n": "1"}}, "--set does not apply"),
        ({"engine": "sat"}, "--engine takes"),
    ],
)
def test_bad_options_are_named(options, words):
    with pytest.raises(InputError, match=words):
        plan(plant_of(FSM, **options), DesOptions(**options))


def test_the_builder_keeps_any_printable_name():
    names = ['a"b', "<x>", "50%", "n#3", "+o+", "0x1", "7", "&amp;", "two words", "é"]
    moves = {(x, y, y) for x in names for y in names}
    assert meaning(plant_of(Automaton(sorted(moves), initial="7", unobservable="+o+").to_source())) == (
        moves,
        {name: "" if name == "+o+" else name for name in names},
        {"7"},
    )


def test_the_builder_refuses_unknown_names():
    with pytest.raises(InputError, match="did you mean idle"):
        Automaton(initial="idel").add("idle", "go", "idle").to_source()


OLDER = """<cGenerator><Generator> "m" <Alphabet> "go" "slip" </Alphabet> <States> 2 </States>
<TransRel> 1 "go" 2  1 "slip" 2  2 "go" 1 </TransRel> <InitStates> 1 </InitStates> </Generator>
<Controllable> "go" </Controllable> <Observable> "go" </Observable> </cGenerator>"""


def test_the_older_wrappers_of_libfaudes():
    def component(text):
        return read(Inputs((Source.of("m.gen", text),), {}), DesOptions()).components[0]

    assert (list(component(OLDER).states), component(OLDER).unobservable) == (["1", "2"], {"slip"})
    assert not component(OLDER.replace('<Observable> "go" </Observable>', "")).unobservable
    attributed = f'<aGenerator>{GEN}<StateAttributes> "busy" 1 </StateAttributes></aGenerator>'
    assert component(attributed).unobservable == {"slip"}
    with pytest.raises(InputError, match="'stop' is not in the alphabet"):
        component(OLDER.replace('<Observable> "go"', '<Observable> "stop"'))
    with pytest.raises(InputError, match="<Guard> in <StateAttributes> is not supported"):
        component(attributed.replace('"busy" 1', '"busy" <Guard> </Guard>'))
