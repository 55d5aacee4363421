"""A property as the claim of an invariant that is a polytope."""

from bmc.certificates.inductive import Claim
from bmc.controller.firmware.machine.signals import Hazard
from bmc.controller.firmware.question import ASSERTION, Question
from bmc.controller.semantics.goals import ErrorOver, Outside


def polytope_claim(question: Question) -> Claim:
    """About `question.datapath`.

    An assertion that fails only ends a run, unless it is what is asked about.
    """
    goal, checked = question.goal, (node.name for node in question.datapath.nodes if node.checked)
    hazards = {name: question.hazards[name].hazard for name in checked if name in question.hazards}
    faults = (
        name for name, each in hazards.items() if each is not Hazard.ASSERTION or question.name == ASSERTION
    )
    bands = tuple((name, *band) for name, band in goal.bands.items()) if isinstance(goal, Outside) else ()
    return Claim(frozenset(faults), bands, question.limit if isinstance(goal, ErrorOver) else None)
