"""Rechecks a result without a solver: of a model's own specification, or of a HyperLTL formula."""

from typing import TYPE_CHECKING

from bmc.result import Replay, Result
from bmc.smv.language.model import Model
from bmc.smv.options import SmvOptions
from bmc.smv.single import replay as single

if TYPE_CHECKING:
    from bmc.smv.hyper.read import HyperModel


def replay(model: "Model | HyperModel", options: SmvOptions, result: Result, edited: bool) -> Replay:
    if isinstance(model, Model):
        return single.replay(model, result, edited)
    from bmc.smv.hyper import replay as hyper

    return hyper.replay(model, options, result, edited)
