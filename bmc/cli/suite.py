"""`bmc suite`."""

from pathlib import Path
from typing import Annotated

import typer

from bmc.cli.printing import StatusLine
from bmc.report.model import Status
from bmc.report.terminal import printable


def suite(
    folder: Annotated[
        Path | None, typer.Argument(help="Controllers and their expected.tsv (default: bmc's own).")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Processes to use (default: one a core).")
    ] = None,
) -> None:
    """Check the regression suite of controllers. Exits with 1 if a verdict has changed."""
    from bmc.batch.suite import BOUND, own_folder, read_cases, run_cases

    folder, line = folder or own_folder(), StatusLine()
    try:
        outcomes = run_cases(folder, read_cases(folder), jobs, line.show)
    finally:
        line.clear()
    names = list(outcomes[0].case.expected)
    rows = [["controller", "bits", *names]]
    for outcome in outcomes:
        cells = {name: str(outcome.found.get(name, "")) for name in names}
        for name in outcome.changed:
            cells[name] = f"{cells[name].upper()} (was {outcome.case.expected[name]})"
        rows.append([outcome.case.file, str(outcome.case.bits), *cells.values()])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        typer.echo(printable("  ".join(map(str.ljust, row, widths)).rstrip()))
    checks = sum(len(outcome.case.expected) for outcome in outcomes)
    changed = sum(len(outcome.changed) for outcome in outcomes)
    replayed = sum(outcome.replayed for outcome in outcomes)
    counts = f"counterexamples replayed: {replayed}; verdicts changed: {changed}"
    typer.echo(f"\n{checks} checks at bound {BOUND}; {counts}")
    raise typer.Exit(Status.VIOLATED if changed else Status.OK)
