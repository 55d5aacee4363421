"""Which properties the options ask for."""

from bmc.des.options import DesOptions
from bmc.errors import InputError, suggest
from encoders.des.properties import PROPERTIES


def selected(options: DesOptions) -> list[str]:
    """The properties that were named, or else all that the given options allow."""
    if options.settings:
        raise InputError("--set does not apply to automata")
    if options.spec is not None:
        raise InputError("--spec does not apply to automata; `bmc export` writes an SMV model that takes one")
    given = {"fault": bool(options.fault), "secret": bool(options.secret), "steps": options.steps is not None}
    for name in options.properties:
        if name not in PROPERTIES:
            near = " or ".join(known for known in PROPERTIES if known.endswith(f"-{name}"))
            hint = f"; did you mean {near}?" if near else suggest(name, PROPERTIES)
            raise InputError(f"there is no property {name!r}{hint or '; there are ' + ', '.join(PROPERTIES)}")
        if missing := [f"--{need}" for need in PROPERTIES[name].needs if not given[need]]:
            raise InputError(f"{name} needs {' and '.join(missing)}")
    if given["steps"] and not given["secret"]:
        raise InputError("--steps applies only to k-step-opacity, which also needs --secret")
    allowed = [name for name, entry in PROPERTIES.items() if all(given[need] for need in entry.needs)]
    return list(dict.fromkeys(options.properties)) or allowed
