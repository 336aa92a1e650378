"""`cogbench publish` and `cogbench leaderboard`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from cogbench.cli.options import AsJson, check_output
from cogbench.errors import CogbenchError

app = typer.Typer()

Results = Annotated[Path, typer.Option(help="The folder of bundles.")]


@app.command()
def publish(
    runs: Annotated[
        list[Path], typer.Argument(metavar="RUN...", help="lm-eval's --output_path or results file, or Predictions.")
    ],
    name: Annotated[str | None, typer.Option(help="The system's name. The default is the model's.")] = None,
    results: Results = Path("results"),
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite a bundle of the same name.")] = False,
) -> None:
    """Write a bundle that others can check."""
    from cogbench.predictions import Predictions
    from cogbench.publishing.bundles import find_runs, publish

    loaded = [Predictions.load(path) for run in runs for path in find_runs(run)]
    for path in publish(loaded, results, name, replacing=replace):
        print(f"Wrote {path} and its .parquet.")


@app.command()
def leaderboard(
    results: Results = Path("results"),
    output: Annotated[Path | None, typer.Option(help="The page. The default is leaderboard.html in --results.")] = None,
    check: Annotated[bool, typer.Option("--check", help="Recompute every bundle's scores. Write nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Build the leaderboard's page, and its tables in the README."""
    from cogbench.files import read_text, write_text
    from cogbench.publishing.bundles import bundle_paths, verify
    from cogbench.publishing.ranking import leaderboard
    from cogbench.report.leaderboard import page, with_tables

    check_output(output, suffixes=(".html", ".htm"))
    rows, readme = leaderboard(results), results.resolve().parent / "README.md"
    for path in bundle_paths(results) if check else ():
        verify(path)
    if as_json:
        print(json.dumps(rows, indent=2))
        return
    files = {output or results / "leaderboard.html": page(rows)}
    if readme.is_file():
        files[readme] = with_tables(read_text(readme), rows)
    for path, text in files.items():
        if not path.is_file() or read_text(path) != text:
            if check:
                raise CogbenchError(f"{path} does not show the bundles as they are. Run `cogbench leaderboard`.")
            write_text(path, text)
            print(f"Wrote {path}.")
    print(f"{sum(row['measured'] for row in rows):,} bundles{', all recomputed' * check}.")
