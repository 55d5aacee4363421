"""List a model's chain once, as far as a limit allows, and answer its properties on it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import psutil

from bmc.engines.budget import Budget
from bmc.result import Result
from bmc.stochastic.kernel.listing import Lister, Listing, TooLarge
from bmc.stochastic.options import StochasticOptions
from bmc.stochastic.semantics import expression as ex
from bmc.stochastic.semantics.expression import Expr
from bmc.stochastic.semantics.formula import Path, Property, Reward, is_nested
from bmc.stochastic.semantics.model import Model

if TYPE_CHECKING:
    from bmc.stochastic.exact.chain import Chain

_BYTES_A_STATE = 600
"""With its share of transitions and of a solver's vectors."""
_USUAL_SIZE = 200
"""Of a model, in branches. A larger one takes longer for each state, and so may list fewer."""


class ExactEngine:
    def __init__(self, model: Model, properties: Sequence[Property], options: StochasticOptions) -> None:
        self._lister = Lister(model, ex.all_of(map(_settled, properties)))
        self._options = options
        self._listing: Listing | None = None
        self._chain: Chain | None = None

    def solve(self, property: Property, limit: int, budget: Budget) -> Result | str:
        """Or else why the chain does not fit."""
        lister = self._lister
        limit = limit * _USUAL_SIZE // max(_USUAL_SIZE, lister.model.size // 4, 50 * lister.packing.words)
        memory = self._options.memory * 10**6 if self._options.memory else psutil.virtual_memory().total // 2
        limit = min(limit, memory // _BYTES_A_STATE)
        try:
            if self._listing is None:
                self._listing = Listing(lister, lister.initial(limit, budget))
            self._listing.finish(limit, budget)
            # SciPy is slow to import, and is not needed for a chain that does not fit.
            from bmc.stochastic.exact.chain import Chain
            from bmc.stochastic.exact.decide import decide

            self._chain = self._chain or Chain(self._listing)
            return decide(self._chain, property, self._options.delta, budget)
        except TooLarge as error:
            return str(error)


def _settled(property: Property) -> Expr:
    """Where no path of the property goes any further, so that what follows need not be listed."""
    parts = []
    for number, quantity in enumerate(property.quantities):
        if property.printed or not isinstance(quantity, Path | Reward):
            return ex.FALSE
        path = property.path(number)
        if is_nested(path):
            return ex.FALSE
        assert isinstance(path.hold, Expr) and isinstance(path.target, Expr)
        parts.append(ex.any_of([ex.negation(path.hold), ex.FALSE if path.window.opens else path.target]))
    return ex.all_of(parts)
