"""Opacity by a game: an innocent run answers each event of the secret one, without knowing its future.

Winning it proves opacity, and losing it shows nothing. It needs only pairs of states, so it copes with
loosely coupled parts, whose estimates are exponentially many. The innocent run puts off its unobservable
events until it needs them, which loses it nothing.
"""

from bmc.des.search.symbolic.pairs import look_alike
from bmc.des.search.symbolic.space import LEFT, RIGHT, Diagrams
from bmc.engines.bdd.manager import Bdd
from bmc.engines.budget import Budget


def has_alibi(space: Diagrams, at_start: bool, hindsight: float, budget: Budget) -> bool:
    """Whether the innocent run wins. Any `hindsight` above 0 counts as unlimited, which is sound."""
    events = space.plant.symbols.keys() - space.hidden
    seen = {place: space.labelled(events, place) for place in (LEFT, RIGHT)}
    silent = {place: space.relation(space.hidden, place) for place in (LEFT, RIGHT)}

    def before(pairs: Bdd, place: int) -> Bdd:
        """The pairs from which one run's unobservable events lead to these."""
        return space.fixpoint(pairs, lambda found: space.image(found, silent[place], True, place), budget)

    def keeping_up(pairs: Bdd) -> Bdd:
        """The pairs from which the right run can stay among these, whatever the left one does."""
        while True:
            space.tidy(budget)
            kept = pairs & ~before(reached & ~pairs, LEFT)
            answered = before(space.image(kept, seen[RIGHT], True, RIGHT), RIGHT)
            kept &= ~space.image(~answered, seen[LEFT], True).exists(space.symbol_cube)
            if kept == pairs:
                return pairs
            pairs = kept

    reached = look_alike(space, budget)
    innocent = (keeping_up(reached) if hindsight else reached) & ~space.at(space.secret, RIGHT)
    if at_start:
        starts, winning = space.initial & space.secret, innocent
    else:
        starts, winning = space.initial, keeping_up(reached & space.secret.imp(before(innocent, RIGHT)))
    return bool(starts.imp(space.lefts(winning & space.at(space.initial, RIGHT))).valid())
