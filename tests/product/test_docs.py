"""Run every `$ bmc` command of the manual, and look for the output that it shows."""

import re
import shlex

import pytest

from tests.product.samples import EXAMPLES, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands(page):
    for block in re.findall(r"```console\n(.*?)```", page.read_text(), re.DOTALL):
        for command in re.split(r"^\$ ", block.replace("\\\n", " "), flags=re.MULTILINE)[1:]:
            line, *shown = command.splitlines()
            yield shlex.split(line, comments=True), shown


@pytest.mark.parametrize("page", [page for page in PAGES if any(commands(page))], ids=lambda page: page.name)
def test_commands_print_what_the_page_shows(page, cli, tmp_path):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    for (program, *words), shown in commands(page):
        assert program == "bmc"
        words = [str(next(tmp_path.glob(w))) if w.startswith("bmc-out/") and "*" in w else w for w in words]
        outcome = cli(*words)
        assert outcome.status in (0, 1, 3), outcome.stderr
        printed = " ".join((outcome.stdout + outcome.stderr).split())
        for line in shown:
            pattern = ".*".join(re.escape(" ".join(part.split())) for part in line.split("..."))
            assert re.search(pattern, printed), f"`bmc {shlex.join(words)}` does not print: {line}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
