"""The command line."""

from typing import Annotated

import typer
from typer import Option

from . import __version__
from .commands import models, runs
from .commands.console import reporting
from .commands.options import Output
from .core.process import tune_process

app = typer.Typer(
    help="Change detection between dates of aerial or satellite imagery.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(runs.app)
app.add_typer(models.app)


@app.command()
def sample(output: Output) -> None:
    """Write a synthetic pair to try things on."""
    from .core.sample import write_sample

    with reporting():
        paths = write_sample(output)
    typer.echo("\n".join(map(str, paths)))


@app.command()
def doctor(
    test: Annotated[bool, Option("--test", help="Also run a small detection.")] = False,
) -> None:
    """Print what a bug report needs."""
    from .core.doctor import report, self_test

    typer.echo(report())
    if test:
        with reporting() as listener:
            device = self_test(listener)
        typer.echo(f"Self-test passed on {device}.")


def show_version(asked: bool) -> None:
    if asked:
        typer.echo(__version__)
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, Option("--version", callback=show_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    tune_process()
    app()
