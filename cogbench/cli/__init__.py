"""The `cogbench` command. Each command imports what it needs when it runs, so that --help is quick."""

import sys
from io import TextIOWrapper
from typing import Annotated

import typer

from cogbench import __version__
from cogbench.cli import analysis, annotation, encoders, publishing, studies
from cogbench.errors import CogbenchError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(studies.app)
app.add_typer(analysis.app)
app.add_typer(publishing.app)
app.add_typer(encoders.app)
app.add_typer(annotation.app)


def _show_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def cogbench(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Does a model give the same distribution of appraisal ratings as people?

    Run a model with `lm_eval --tasks cogapp_envent`.
    """


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app()
    except CogbenchError as error:
        sys.exit(f"cogbench: {error}")
