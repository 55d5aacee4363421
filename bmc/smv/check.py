"""Plans the checks of an SMV model: of its own specifications, or of a HyperLTL formula."""

from typing import TYPE_CHECKING

from bmc.smv.language.model import Model
from bmc.smv.options import SmvOptions
from bmc.smv.single import check as single
from bmc.task import Plan

if TYPE_CHECKING:
    from bmc.smv.hyper.read import HyperModel


def plan(model: "Model | HyperModel", options: SmvOptions) -> Plan:
    if isinstance(model, Model):
        return single.plan(model, options)
    from bmc.smv.hyper import check as hyper

    return hyper.plan(model, options)
