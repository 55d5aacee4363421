"""A model as a transition system, built once for the engines and for the checker of their certificates."""

from functools import cached_property, lru_cache

from bmc.smv.language.model import Model
from encoders.smv.lower import Lowering
from encoders.transition.system import System


class Lowered(Lowering):
    def __init__(self, model: Model) -> None:
        super().__init__(model.infinite)
        self._model = model
        self.seconds_certifying = 0.0
        self.allowance: float | None = None
        """CPU seconds for rechecking the proof just found. None where proofs come from a file."""

    @cached_property
    def whole(self) -> System:
        return self.system(self._model)


@lru_cache(maxsize=1)
def lowered(model: Model) -> Lowered:
    return Lowered(model)
