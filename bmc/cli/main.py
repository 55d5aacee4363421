"""The commands."""

import errno
import gc
import os
import sys
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from bmc import api
from bmc.batch.run import entries
from bmc.cli.flags import options_from, pairs, with_options
from bmc.cli.printing import Outputs, StatusLine, print_run
from bmc.cli.suite import suite
from bmc.errors import InputError, InternalError
from bmc.report.json import JsonWriter
from bmc.report.model import Problem, Status
from bmc.report.report import Report
from bmc.report.terminal import printable, trace_lines


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        words = list(ctx.args)
        try:
            status = super().invoke(ctx)
            sys.stdout.flush()
            return status
        except typer.TyperException:
            _discard_junit(words)
            raise
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if error.errno == errno.EPIPE:
                # As in `bmc check ... | head`. Typer would exit with 1, which reads as a violation.
                raise typer.Exit(Status.OUTPUT_CLOSED) from None
            raise InputError(f"the output cannot be written: {error.strerror}") from None


def _discard_junit(words: list[str]) -> None:
    """A command line that cannot be parsed must not leave the last run's green report for CI to read."""
    for flag, path in pairwise(part for word in words for part in word.split("=", 1)):
        if flag == "--junit":
            with suppress(InputError):
                Outputs(junit=Path(path)).prepare(())


app = typer.Typer(cls=_Commands, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

Models = Annotated[list[str], typer.Argument(metavar="MODEL...", help="The ending chooses the reader.")]
_PANEL = "Reports"
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.", rich_help_panel=_PANEL)]


def _file(help: str) -> Any:
    return typer.Option(metavar="FILE", help=help, rich_help_panel=_PANEL)


Junit = Annotated[Path | None, _file("Write JUnit XML, for CI.")]
Html = Annotated[Path | None, _file("Write one self-contained page.")]
Plot = Annotated[Path | None, _file("Draw the results, as .png, .svg or .pdf.")]
Vcd = Annotated[Path | None, _file("Write the traces as a value change dump.")]
Csv = Annotated[Path | None, _file("Write the traces as CSV.")]


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"bmc {version('bounded-model-checker')} (z3 {version('z3-solver')})")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the versions and exit.")
    ] = False,
) -> None:
    """Check fixed-point controllers, SMV models, circuits, automata, hybrid programs and stochastic models.

    Exit status: 0 nothing violated or unknown, 1 violated, 2 bad input, 3 unknown, 4 a fault of bmc.
    """


def _run(command: str, models: list[str], outputs: Outputs, given: dict[str, Any]) -> None:
    certificate = given.get("certificate")
    outputs.prepare(models, certificate)
    line = StatusLine()
    try:
        status = print_run(entries(models, command, options_from(given), line.show), outputs, line)
    except InputError as error:
        outputs.write(Report([Problem(" ".join(models), error)]))
        raise
    if certificate and not os.path.exists(certificate):
        typer.echo(printable(f"{certificate} was not written: no result has a certificate"), err=True)
    raise typer.Exit(status)


def _add_reporting_command(command: str, help: str, *packages: str) -> None:
    @app.command(command, help=help)
    @with_options(command, *packages)
    def run(
        models: Models,
        json: Json = False,
        junit: Junit = None,
        html: Html = None,
        plot: Plot = None,
        vcd: Vcd = None,
        **given: Any,
    ) -> None:
        _run(command, models, Outputs(json, junit, html, plot, vcd), given)


def _add_writing_command(command: str, help: str, *packages: str) -> None:
    @app.command(command, help=f"{help} With --out -, print it.")
    @with_options(command, *packages)
    def write(models: Models, **given: Any) -> None:
        folder = None if given["out"] == "-" else given["out"]
        for name, text in api.generate(models, command, options_from(given | {"out": folder})).items():
            typer.echo(text.rstrip("\n") if folder is None else f"wrote {Path(folder, name)}")


_add_reporting_command("check", "Check the properties of models.")


@app.command()
def replay(
    file: Annotated[str, typer.Argument(help="A counterexample or a certificate saved by a check.")],
    model: Annotated[
        list[str] | None, typer.Option("--model", metavar="MODEL", help="Run the same inputs on this model.")
    ] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change a value of the model.")
    ] = None,
    json: Json = False,
    csv: Csv = None,
    vcd: Vcd = None,
    plot: Plot = None,
) -> None:
    """Recheck a counterexample without a solver (exit 1 if it still fails), or a certificate."""
    outputs = Outputs(json, plot=plot, vcd=vcd, csv=csv)
    outputs.prepare([file, *(model or ())])
    found = api.replay(file, model, pairs("--set", settings or ()))
    results = [each.as_result() for each in found.proofs or [found]]
    if json:
        writer = JsonWriter(sys.stdout)
        for result in results:
            writer.add(result)
        writer.close()
    else:
        lines = (line for r in results for line in (f"{r.property}: {r.summary}", *trace_lines(r.traces)))
        typer.echo(printable("\n".join(lines)))
    outputs.write(Report(results))
    raise typer.Exit(found.status)


_add_reporting_command("tune", "Find the shortest word that meets a controller's limits.", "controller")
_add_reporting_command(
    "monitor", "Derive and prove a hybrid program's monitor, or run it on a log.", "hybrid"
)


@app.command()
@with_options("states", "smv")
def states(
    model: Annotated[str, typer.Argument(help="An SMV model.")],
    formula: Annotated[str, typer.Argument(help="An expression or a CTL formula.")],
    json: Json = False,
    html: Html = None,
    **given: Any,
) -> None:
    """Count and list the states that satisfy a formula."""
    _run(
        "states",
        [model],
        Outputs(json, html=html),
        given | {"properties": [formula, *(given["properties"] or ())]},
    )


_add_writing_command("export", "Write a check's query, or a certificate's obligations, for another tool.")
_add_writing_command(
    "emit",
    "Write code for a controller, a monitor or a counterexample's test.",
    "controller",
    "controller.firmware",
    "hybrid",
)
app.command()(suite)


def main() -> None:
    # Jobs are processes. Threads in the linear algebra library would only slow every start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.freeze()  # What was imported stays, and need not be searched for garbage, least of all on exit.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="bmc")
    except InputError as error:
        typer.echo(printable(f"error: {error}"), err=True)
        sys.exit(Status.BAD_INPUT)
    except KeyboardInterrupt:
        sys.exit(Status.INTERRUPTED)
    except Exception as error:
        # Python's own status for an uncaught exception is 1, which would read as a violation.
        import traceback

        detail = error if isinstance(error, InternalError) else traceback.format_exc()
        typer.echo(f"internal error, please report it: {detail}", err=True)
        sys.exit(Status.OUR_FAULT)
