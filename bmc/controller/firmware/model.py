"""What the reader produces, and every check starts from."""

from dataclasses import dataclass
from fractions import Fraction

from bmc.controller.firmware.machine.signals import Hazard, Site
from bmc.controller.firmware.program.graph import Graph
from encoders.controller.datapath import Datapath, Fault


@dataclass(frozen=True)
class Firmware:
    files: tuple[str, ...]
    graph: Graph
    """The program alone."""
    datapath: Datapath
    """With `--plant`, the closed loop, whose outputs are the plant's."""
    compared: Datapath | None = None
    """With `--against`, the program beside the design. Its outputs are their differences."""
    error_limit: Fraction | None = None
    response_limit: tuple[Fraction, Fraction] | None = None
    facts: tuple[str, ...] = ()
    """What was assumed in joining the program to a script."""

    @property
    def name(self) -> str:
        return " ".join(self.files)

    @property
    def hazards(self) -> dict[str, Site]:
        """The nodes that can be at fault, in the program's order."""
        nodes = (node for node in self.datapath.nodes if node.checked or isinstance(node, Fault))
        return {node.name: site for node in nodes if (site := self.graph.sites.get(node.name))}

    @property
    def has_assertions(self) -> bool:
        return any(site.hazard is Hazard.ASSERTION for site in self.hazards.values())
