"""Arguments that several commands take."""

from typing import Annotated, Any

import typer

from cogbench.errors import CogbenchError

TaskName = Annotated[str, typer.Argument(metavar="TASK", help="A built-in task's name, or a YAML file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
By = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="Also score each group of a profile column or a situation field."),
]
Encoding = Annotated[str, typer.Option(help="The file's encoding, such as cp1252.")]
Replace = Annotated[bool, typer.Option("--replace", help="Write over a file that is not this command's own output.")]
Reworded = Annotated[
    bool, typer.Option("--reworded", help="Accept a run that was asked the same questions in other words.")
]
NumFewshot = Annotated[
    int | None, typer.Option("--num_fewshot", help="The examples in each prompt of a few-shot or history task.")
]
Overrides = Annotated[list[str] | None, typer.Option("--set", help="Replace a key of the recipe: --set epochs=3.")]


def parse_overrides(settings: list[str] | None) -> dict[str, Any]:
    from cogbench.spec.yaml_files import parse_yaml

    if wrong := [setting for setting in settings or () if "=" not in setting]:
        raise CogbenchError(f"--set takes KEY=VALUE, with the value as in YAML, not {wrong[0]!r}.")
    pairs = (setting.split("=", 1) for setting in settings or ())
    return {key: parse_yaml(value, f"--set {key}") for key, value in pairs}
