"""A model as a transition system, built once for the engines and for the checker of their certificates."""

from functools import cached_property, lru_cache

from bmc.smv.model import Model
from encoders.smv.lower import Lowering
from encoders.transition.system import System


class Lowered(Lowering):
    def __init__(self, model: Model) -> None:
        super().__init__(model.infinite)
        self._model = model
        self.planned = False
        """Whether its proofs are made in this process, and not read from a file."""
        self.seconds_certifying = 0.0

    @cached_property
    def whole(self) -> System:
        return self.system(self._model)


@lru_cache(maxsize=1)
def lowered(model: Model) -> Lowered:
    return Lowered(model)
