"""The commands that list, write, check and show tasks."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer

from cogbench.cli.options import AsJson, NumFewshot, Replace, TaskName
from cogbench.errors import CogbenchError

app = typer.Typer()


@app.command()
def tasks(as_json: AsJson = False) -> None:
    """List the built-in tasks and groups."""
    from cogbench.cli.catalogue import catalogue

    entries = catalogue()
    width = max(len(entry["task"]) for entry in entries)
    lines = (f"{entry['task']:{width}}  {entry['description']}" for entry in entries)
    print(json.dumps(entries, indent=2) if as_json else "\n".join(lines))


@app.command()
def prompts(
    task: TaskName,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the first N situations, as in lm-eval.")] = None,
    num_fewshot: NumFewshot = None,
    as_json: AsJson = False,
) -> None:
    """Show exactly what a model is sent."""
    from cogbench.cli.display import show_prompt, stream_json_list
    from cogbench.task import load_task

    rendered = load_task(task).with_fewshot(num_fewshot).prompts(limit)
    if as_json:
        stream_json_list(rendered)
    else:
        for prompt in rendered:
            show_prompt(prompt)


@app.command()
def cost(
    task: TaskName,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the first N situations, as in lm-eval.")] = None,
    num_fewshot: NumFewshot = None,
    samples: Annotated[int | None, typer.Option(min=2, help="Replies for each prompt, as in --gen_kwargs.")] = None,
    max_gen_toks: Annotated[int | None, typer.Option(min=1, help="The longest reply, as in --gen_kwargs.")] = None,
    thinking: Annotated[bool, typer.Option("--thinking", help="The model thinks before it answers.")] = False,
) -> None:
    """Count a run's requests to a chat API, and estimate its tokens. Nothing is sent."""
    from cogbench.methods import METHODS
    from cogbench.methods.cost import api_cost
    from cogbench.running.settings import DEFAULT_SEED, settle_settings
    from cogbench.task import load_task

    loaded = load_task(task).with_fewshot(num_fewshot)
    given = {name: value for name, value in {"samples": samples, "max_gen_toks": max_gen_toks}.items() if value}
    method = METHODS[loaded.spec.method](loaded.spec, settle_settings(loaded, {}, given, DEFAULT_SEED))
    questions = (one for situation in loaded.first_situations(limit) for one in loaded.questionnaire.about(situation))
    print(api_cost(method, questions, thinking=thinking))


@app.command()
def fetch(
    tasks: Annotated[
        list[str] | None, typer.Argument(metavar="[TASK]...", help="The default is every built-in task.")
    ] = None,
    folder: Annotated[Path | None, typer.Option("--dir", help="The default is the data folder.")] = None,
    replace: Replace = False,
) -> None:
    """Download the corpora, for use offline with COGBENCH_DATA_DIR."""
    from cogbench.cli.catalogue import fetch_tables

    for place in fetch_tables(tasks, folder, replace):
        print(place)


@app.command("new-task")
def new_task(
    name: Annotated[str, typer.Argument(help="The task's name. NAME.yaml is written to the current folder.")],
    data: Annotated[
        Path,
        typer.Option(
            help="The ratings: CSV, TSV, xlsx, JSON, Parquet, SPSS, Stata or a zip. 'DIR/*.csv' reads several."
        ),
    ],
    texts: Annotated[Path | None, typer.Option(help="A second table that holds the texts.")] = None,
    id_: Annotated[str | None, typer.Option("--id", help="The column of situation ids.")] = None,
    text: Annotated[str | None, typer.Option(help="The column of texts.")] = None,
    rater: Annotated[
        str | None, typer.Option(help="The column of rater ids. Intervals need it if people rated several texts each.")
    ] = None,
    dimensions: Annotated[
        str | None, typer.Option(help="The columns of ratings, or the dimensions' names: A,B.")
    ] = None,
    scale: Annotated[str | None, typer.Option(help="The lowest and the highest rating, such as 1-7.")] = None,
    labels: Annotated[
        str | None,
        typer.Option(help="For an ordered scale in words: every label, lowest first. For no order, see --choices."),
    ] = None,
    bins: Annotated[int | None, typer.Option(help="For a slider: how many bins to cut --scale into.")] = None,
    choices: Annotated[
        str | None, typer.Option(help="The dimensions whose options have no order, such as emotions: A,B.")
    ] = None,
    missing: Annotated[str | None, typer.Option(help="Answers that mean no rating: --missing=-99,skipped.")] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(help="Use only rows with COLUMN=VALUE, or with !=, >= or <=. Repeat it for more."),
    ] = None,
    wide: Annotated[
        str | None, typer.Option(help="With columns for each situation: their pattern, such as '{id}_{question}'.")
    ] = None,
    dimension_column: Annotated[
        str | None, typer.Option(help="With one row per rating: the dimension's column.")
    ] = None,
    rating_column: Annotated[str | None, typer.Option(help="With one row per rating: the rating's column.")] = None,
    raters: Annotated[Path | None, typer.Option(help="A table with a row for each rater, for --profile.")] = None,
    profile: Annotated[str | None, typer.Option(help="The columns that describe each rater: age,gender.")] = None,
    member: Annotated[str | None, typer.Option(help="The file inside a zip that holds several.")] = None,
    records: Annotated[
        str | None, typer.Option(help="The path to the rows of nested JSON, such as data.items.")
    ] = None,
    encoding: Annotated[str, typer.Option(help="The encoding of --data, such as cp1252.")] = "utf-8",
    texts_encoding: Annotated[str, typer.Option(help="The encoding of --texts.")] = "utf-8",
    sheet: Annotated[str | None, typer.Option(help="The sheet of --data, if several could be meant.")] = None,
    texts_sheet: Annotated[str | None, typer.Option(help="The sheet of --texts.")] = None,
    check: Annotated[bool, typer.Option(help="Read the table first, and write nothing if it does not fit.")] = True,
) -> None:
    """Write a task file for your own ratings.

    Only --data is needed for the usual exports: whatever you leave out is worked out from the file, and shown.
    """
    from cogbench.cli.new_task import scale_keys, split_names, table_keys, write_task
    from cogbench.drafting.checks import parsed_filters
    from cogbench.drafting.given import Given

    tables = {"ratings": table_keys(data, encoding, member=member, sheet=sheet, records=records, wide=wide)}
    if texts:
        tables["texts"] = table_keys(texts, texts_encoding, sheet=texts_sheet)
    elif texts_sheet or texts_encoding != "utf-8":
        raise CogbenchError("--texts-encoding and --texts-sheet describe the file of --texts. Name that file too.")
    if raters:
        tables["raters"] = table_keys(raters)
    columns = {"id": id_, "text": text, "rater": rater, "dimension": dimension_column, "rating": rating_column}
    given = Given(
        tables,
        {key: value for key, value in {**columns, "profile": split_names(profile)}.items() if value},
        split_names(dimensions),
        scale_keys(scale, split_names(labels), bins),
        split_names(choices),
        split_names(missing),
        parsed_filters(keep or []),
    )
    print(write_task(name, given, check))


@app.command()
def validate(task: TaskName) -> None:
    """Check a task's keys, templates and data, offline, and describe it."""
    os.environ["HF_HUB_OFFLINE"] = "1"
    from cogbench.cli.validation import validate_task

    validate_task(task)


@app.command()
def schema() -> None:
    """Print the JSON Schema of a task file, for editors."""
    from cogbench.spec.json_schema import json_schema

    print(json.dumps(json_schema(), indent=2))
