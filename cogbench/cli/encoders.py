"""`cogbench train` and `cogbench predict`."""

import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from cogbench.cli.options import Encoding, NumFewshot, Overrides, Replace, parse_overrides

app = typer.Typer()


@app.command()
def train(
    recipe: Annotated[str, typer.Argument(help="A built-in recipe, such as ensemble or lora_135m, or a YAML file.")],
    output: Annotated[Path | None, typer.Option(help="The model's folder. The default is the recipe's name.")] = None,
    task: Annotated[str | None, typer.Option(help="Train on this task, and validate on a tenth of it.")] = None,
    settings: Overrides = None,
) -> None:
    """Fine-tune an encoder or a language model. The same command goes on with a stopped run."""
    from cogbench.finetune.recipe import LoraRecipe, load_recipe

    loaded, name = load_recipe(recipe, parse_overrides(settings), task), Path(recipe).stem
    # As a model's name, `builtin` stands for the weights in the package.
    output = output or Path("builtin_retrained" if name == "builtin" else name)

    from cogbench.finetune.training import train
    from cogbench.lora.training import train_adapter

    if config := train_adapter(loaded, output) if isinstance(loaded, LoraRecipe) else train(loaded, output):
        scores = ", ".join(f"{key} {value:.4f}" for key, value in config.validation.items())
        print(f"Wrote {output}. On {config.data['validation']:,} validation examples: {scores}.")


@app.command()
def predict(
    model: Annotated[
        str, typer.Argument(help="builtin, a model from `cogbench train`, or a language model's name or folder.")
    ],
    texts: Annotated[Path, typer.Argument(help="A table with a text in each row, or a task whose texts are rated.")],
    output: Annotated[
        Path | None, typer.Option(help="A .csv, .tsv, .xlsx, .parquet or .jsonl file. The default is to print CSV.")
    ] = None,
    wide: Annotated[
        bool, typer.Option("--wide", help="A row per text: the input's columns, and each dimension's mean and SD.")
    ] = False,
    task: Annotated[
        str | None,
        typer.Option(help="The questions, prompt and method. The default is cogapp_envent, or an encoder's own."),
    ] = None,
    dimensions: Annotated[str | None, typer.Option(help="Ask only about these, such as urgency,effort.")] = None,
    calibrator: Annotated[Path | None, typer.Option(help="Apply this saved calibrator.")] = None,
    backend: Annotated[
        str | None, typer.Option("--model", help="What runs a language model, as in lm-eval. The default is hf.")
    ] = None,
    model_args: Annotated[list[str] | None, typer.Option("--model_args", help="As in lm-eval.")] = None,
    gen_kwargs: Annotated[list[str] | None, typer.Option("--gen_kwargs", help="As in lm-eval.")] = None,
    num_fewshot: NumFewshot = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the first N rows.")] = None,
    id_: Annotated[str | None, typer.Option("--id", help="The default is item_id or id, else the row's place.")] = None,
    text: Annotated[str | None, typer.Option(help="The column of texts. The default is text.")] = None,
    encoding: Encoding = "utf-8",
    replace: Replace = False,
) -> None:
    """Rate your own texts with any model. The same command goes on with a stopped run."""
    from cogbench.api.predicting import task_or_table
    from cogbench.internals.lm_eval import parse_arguments
    from cogbench.own_texts.job import Choices, Job
    from cogbench.own_texts.saving import check_output, save
    from cogbench.running.named_models import NamedModel
    from cogbench.task import load_task

    named = NamedModel(model, backend, parse_arguments(model_args or [], "--model_args"))
    settings = parse_arguments(gen_kwargs or [], "--gen_kwargs")
    picked = None if dimensions is None else [name for name in dimensions.split(",") if name.strip()]
    choices = Choices(load_task(task) if task else None, picked, calibrator, wide, text, id_, limit, num_fewshot)
    job = Job(task_or_table(texts, encoding), named, choices)
    check_output(output, job, replace=replace)
    # The table may be piped, so whatever a model's library prints must stay out of it.
    os.environ.setdefault("VLLM_LOGGING_STREAM", "ext://sys.stderr")
    printed = sys.stdout
    with redirect_stdout(sys.stderr), job.run(settings) as frame:
        save(frame, output or printed)
        print(*job.notes, *[f"Wrote {output}."] * bool(output), sep="\n")
