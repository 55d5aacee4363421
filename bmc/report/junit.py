"""JUnit XML: a suite a model and a case a property. Only `holds` and `measured` pass."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree

from bmc.report.model import Entry, Heading, Problem
from bmc.report.terminal import details
from bmc.report.wording import label
from bmc.result import Result, Verdict

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def junit(entries: Sequence[Entry]) -> str:
    root = ElementTree.Element("testsuites", name="bmc")
    for entry in entries:
        if isinstance(entry, Heading) or not len(root) or root[-1].get("name") != entry.model:
            ElementTree.SubElement(root, "testsuite", name=entry.model)
        if isinstance(entry, Result):
            _add_result(root[-1], entry)
        elif isinstance(entry, Problem):
            case = ElementTree.SubElement(
                root[-1], "testcase", classname=entry.model, name=entry.property or "input", time="0"
            )
            ElementTree.SubElement(case, "error", type=type(entry.error).__name__, message=str(entry))
    for element in (root, *root):
        for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
        element.set("time", f"{sum(float(case.attrib['time']) for case in element.iter('testcase')):.3f}")
    ElementTree.indent(root)
    text = ElementTree.tostring(root, encoding="unicode")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{_NOT_XML.sub("?", text)}\n'


def _add_result(suite: ElementTree.Element, result: Result) -> None:
    case = ElementTree.SubElement(
        suite, "testcase", classname=result.model, name=result.property, time=f"{result.seconds:.3f}"
    )
    headline, body = f"{label(result)}: {result.summary}", "\n".join(details(result))
    # CI systems show a skipped case as green, and an unknown verdict must not look like a pass.
    if tag := {Verdict.VIOLATED: "failure", Verdict.UNKNOWN: "error"}.get(result.verdict):
        ElementTree.SubElement(case, tag, type=result.verdict.value, message=headline).text = body
    else:
        ElementTree.SubElement(case, "system-out").text = f"{headline}\n{body}".rstrip()
