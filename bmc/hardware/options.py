"""The options of this kind of model. Imported at start-up, so it imports nothing heavy."""

from dataclasses import dataclass, field

from bmc.options import CommonOptions, about


@dataclass(frozen=True, kw_only=True)
class HardwareOptions(CommonOptions):
    index: int | None = field(
        default=None, metadata=about("Check only this property, counting from 0.", metavar="N", least=0)
    )
