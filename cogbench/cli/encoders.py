"""`cogbench train` and `cogbench predict`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from cogbench.cli.options import Encoding, Overrides, Replace, parse_overrides

app = typer.Typer()


@app.command()
def train(
    recipe: Annotated[str, typer.Argument(help="A built-in recipe's name, such as one_pass, or a YAML file.")],
    output: Annotated[Path | None, typer.Option(help="The model's folder. The default is the recipe's name.")] = None,
    task: Annotated[str | None, typer.Option(help="Train on this task, and validate on a tenth of it.")] = None,
    settings: Overrides = None,
) -> None:
    """Fine-tune an encoder. The same command goes on with a stopped run."""
    from cogbench.finetune.recipe import load_recipe

    loaded, output = load_recipe(recipe, parse_overrides(settings), task), output or Path(Path(recipe).stem)

    from cogbench.finetune.training import train

    if config := train(loaded, output):
        scores = ", ".join(f"{key} {value:.4f}" for key, value in config.validation.items())
        print(f"Wrote {output}. On {config.data['validation']:,} validation examples: {scores}.")


@app.command()
def predict(
    model: Annotated[str, typer.Argument(metavar="DIR", help="A folder from `cogbench train`.")],
    texts: Annotated[Path, typer.Argument(help="A table with a text in each row.")],
    output: Annotated[Path | None, typer.Option(help="The CSV to write. The default is to print it.")] = None,
    id_: Annotated[str | None, typer.Option("--id", help="The default is item_id or id, else the row's place.")] = None,
    text: Annotated[str, typer.Option(help="The column of texts.")] = "text",
    encoding: Encoding = "utf-8",
    replace: Replace = False,
) -> None:
    """Predict the distributions of ratings for unrated texts."""
    from cogbench.files import write_text
    from cogbench.finetune.checkpoint import Checkpoint
    from cogbench.finetune.locations import checkpoint_files, checkpoint_folder
    from cogbench.finetune.unrated import predict_table
    from cogbench.outputs import Outputs
    from cogbench.own_outputs import is_encoder_table
    from cogbench.spec.schema import TableSource
    from cogbench.tables.writing import to_csv

    checkpoint = Checkpoint(model)
    Outputs([texts, *checkpoint_files(checkpoint_folder(model))], replace=replace).check(output, is_encoder_table)
    frame, windowed = predict_table(checkpoint, TableSource(file=texts, encoding=encoding), id_, text)
    if output:
        write_text(output, to_csv(frame))
    else:
        sys.stdout.write(to_csv(frame))
    count, length = frame["item_id"].nunique(), checkpoint.window_length
    print(f"Texts: {count:,}. Longer than {length} tokens, and read in windows: {windowed:,}.", file=sys.stderr)
