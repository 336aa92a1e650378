"""The commands for Hofmann et al. 2021: `agreement`, `autolabel` and `crossval`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from cogbench.cli.options import AsJson, Encoding, Overrides, Replace, Reworded, TaskName, parse_overrides
from cogbench.errors import CogbenchError

app = typer.Typer()

RulesFile = Annotated[Path | None, typer.Option(help="A YAML file to use instead of the paper's rules.")]


@app.command()
def agreement(
    task: TaskName,
    second: Annotated[str | None, typer.Argument(metavar="[TASK]", help="A second round on the same texts.")] = None,
    predictions: Annotated[
        list[Path] | None, typer.Option(help="A model's Predictions, as one more annotator. Once for each round.")
    ] = None,
    rules: RulesFile = None,
    reworded: Reworded = False,
    as_json: AsJson = False,
) -> None:
    """Show how far annotators agree, with each other and with the rules."""
    from cogbench.annotation.agreement import Round, agreement, change
    from cogbench.annotation.rules import Rules
    from cogbench.cli.annotation_tables import show_agreement, show_change
    from cogbench.task import load_task

    tasks = [load_task(name) for name in (task, second) if name]
    if predictions and len(predictions) != len(tasks):
        raise CogbenchError("Give --predictions once for each TASK, in the same order.")
    rounds = [
        Round.of(one.survey, one.read_predictions(predictions[i], reworded=reworded) if predictions else None)
        for i, one in enumerate(tasks)
    ]
    table = Rules.read(rules)
    found = [{"task": one.name} | agreement(own, table) for one, own in zip(tasks, rounds, strict=True)]
    result: dict[str, Any] = {"rounds": found, "change": change(*rounds)} if second else found[0]
    if as_json:
        print(json.dumps(result, indent=2))
        return
    for one, earlier in zip(found, [{}, *found], strict=False):
        show_agreement(one, earlier)
    if second:
        show_change(result["change"])


@app.command()
def autolabel(
    corpus: Annotated[
        str | None, typer.Argument(help="enisear, deisear, isear, tec, blogs, or a table of texts and emotions.")
    ] = None,
    file: Annotated[Path | None, typer.Option(help="Your copy of the named corpus, as its makers ship it.")] = None,
    output: Annotated[Path | None, typer.Option(help="A .csv or .jsonl file. The default is to print CSV.")] = None,
    rules: RulesFile = None,
    show_rules: Annotated[bool, typer.Option("--show-rules", help="Print the paper's rules, to copy.")] = False,
    id_: Annotated[str | None, typer.Option("--id", help="The default is item_id or id, else the row's place.")] = None,
    text: Annotated[str | None, typer.Option(help="The column of texts. The default is text.")] = None,
    emotion: Annotated[str | None, typer.Option(help="The column of emotions. The default is emotion.")] = None,
    sheet: Annotated[str | None, typer.Option(help="Of a workbook in which several sheets have the columns.")] = None,
    quoted: Annotated[bool, typer.Option(help="--no-quoted if a quote mark is ordinary text in the table.")] = True,
    encoding: Encoding = "utf-8",
    replace: Replace = False,
) -> None:
    """Label appraisals by rule, from each text's emotion."""
    from cogbench.annotation.corpus_files import corpus_files
    from cogbench.annotation.emotions import Corpus, read_emotions
    from cogbench.annotation.rules import DEFAULT_RULES, Rules, no_rule_note
    from cogbench.files import read_text, write_text
    from cogbench.outputs import Outputs
    from cogbench.own_outputs import is_labelled_by_rule
    from cogbench.survey import MISSING
    from cogbench.tables.writing import as_text, to_csv

    if show_rules:
        print(read_text(DEFAULT_RULES), end="")
        return
    if not (corpus or file):
        raise CogbenchError("Name a corpus (enisear, deisear, isear, tec, blogs), or a table of texts and emotions.")
    if corpus and file and Path(corpus).suffix:
        raise CogbenchError(f"Give one table: {corpus} or --file. --file goes with a corpus's name, such as tec.")
    source = Corpus(
        name=corpus, file=file, id=id_, text=text, emotion=emotion, sheet=sheet, quoted=quoted, encoding=encoding
    )
    table, texts = Rules.read(rules), read_emotions(source)
    if output:
        outputs = Outputs([*corpus_files(source), rules], replace=replace)
        dimensions = [table.dimensions, Rules.read(None).dimensions]
        outputs.check(output, lambda path: is_labelled_by_rule(path, dimensions), suffixes=(".csv", ".jsonl"))
    labels, note = table.label(texts["emotion"]), no_rule_note(table.without_rule(texts["emotion"]))
    if (labels == MISSING).all(axis=None):
        raise CogbenchError(f"No text can be labelled. {note} Check --emotion, or give --rules for these emotions.")
    labelled = texts.join(labels.astype("Int8").mask(labels == MISSING)).reset_index()
    as_lines = output and output.suffix.lower() == ".jsonl"
    written = labelled.to_json(orient="records", lines=True, force_ascii=False) if as_lines else to_csv(labelled)
    if output:
        write_text(output, written)
    else:
        sys.stdout.write(written)
    print(f"Texts: {len(texts):,}. {note}", file=sys.stderr)
    if not as_lines and (marked := (texts["text"].map(as_text) != texts["text"]).sum()):
        note = "start like a formula, and got an apostrophe. --output FILE.jsonl keeps them as they are."
        print(f"{marked:,} of the texts {note}", file=sys.stderr)


@app.command()
def crossval(
    recipe: Annotated[str, typer.Argument(help="A built-in recipe, such as enisear_majority, or a YAML file.")],
    output: Annotated[Path | None, typer.Option(help="The folder of folds. The default is the recipe's name.")] = None,
    max_folds: Annotated[int | None, typer.Option(min=0, help="Train no more than the first N folds.")] = None,
    settings: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Cross-validate an encoder. The same command goes on with a stopped run."""
    from cogbench.annotation.crossval_recipe import load_crossval_recipe
    from cogbench.annotation.experiment import Experiment
    from cogbench.annotation.fold_scores import results
    from cogbench.annotation.folds import Folds
    from cogbench.cli.annotation_tables import show_crossval
    from cogbench.files import write_text
    from cogbench.outputs import Outputs
    from cogbench.own_outputs import is_crossval_results

    experiment = Experiment(load_crossval_recipe(recipe, parse_overrides(settings)))
    folds = Folds(experiment, output or Path(Path(recipe).stem))
    results_file = folds.folder / "results.json"
    Outputs().check(results_file, is_crossval_results)
    folds.run(experiment.folds[:max_folds])
    tables = results(folds)
    folds.save_whole_repeats()
    write_text(results_file, json.dumps(tables, indent=2) + "\n")
    if as_json:
        print(json.dumps(tables, indent=2))
    else:
        show_crossval(tables)
