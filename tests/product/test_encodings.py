import unicodedata

import pytest

import bmc
from bmc.source import decoded

TEXT = "détour\r\nb\rc\n"


@pytest.mark.parametrize("data", [TEXT.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16")])
def test_bytes_become_the_same_text_in_any_pieces(data):
    assert "".join(decoded(data[k : k + 1] for k in range(len(data)))) == "détour\nb\nc\n"


def automaton(name, event, encoding):
    return bmc.Source(name, f"2\n\na\t0\t1\n{event}\tb\tc\to\n\nb\t0\t0\n".encode(encoding))


@pytest.mark.parametrize(
    "other",
    [
        automaton("b.fsm", "détour", "cp1252"),
        automaton("b.fsm", unicodedata.normalize("NFD", "détour"), "utf-8"),
    ],
)
def test_one_name_in_two_encodings_is_not_two_events(other):
    with pytest.raises(bmc.InputError, match="may be the détour of a") as refusal:
        bmc.check([automaton("a.fsm", "détour", "utf-8"), other], properties=["strong-detectability"])
    assert (refusal.value.file, refusal.value.line) == ("b.fsm", 4)


@pytest.mark.parametrize("encodings", [("utf-8", "utf-16"), ("cp1252", "cp1252")])
def test_files_that_agree_on_a_name_synchronise(encodings):
    files = [automaton(f"{k}.fsm", "détour", encoding) for k, encoding in enumerate(encodings)]
    report = bmc.check(files, properties=["current-state-opacity"], secret=["a|b"])
    assert report.results[0].verdict is bmc.Verdict.HOLDS
