"""`cogbench train` and `cogbench predict`."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from tqdm import tqdm

from cogbench.corpora.cells import BLANKS, folded
from cogbench.corpora.tables import first_true, read_table
from cogbench.errors import CogbenchError
from cogbench.files import atomic_write
from cogbench.finetune.recipe import load_recipe
from cogbench.predictions import value_columns
from cogbench.prompting import profiles
from cogbench.spec.schema import Table

_TEXTS_AT_ONCE = 512


def train_recipe(name: str, output: Path | None, task: str | None, settings: list[str]) -> None:
    overrides: dict[str, Any] = {}
    for setting in settings:
        key, equals, value = setting.partition("=")
        try:
            overrides[key] = yaml.safe_load(value if equals else "[")
        except yaml.YAMLError:
            raise CogbenchError(f"--set takes KEY=VALUE, with the value as in YAML, not {setting!r}.") from None
    recipe, output = load_recipe(name, overrides, task), output or Path(Path(name).stem)

    from cogbench.finetune.training import train

    if config := train(recipe, output):
        scores = ", ".join(f"{key} {value:.4f}" for key, value in config.validation.items())
        print(f"Wrote {output}. On {config.data['validation']:,} validation examples: {scores}.")


def predict_texts(model: str, table: Table, id_column: str | None, text_column: str, output: Path | None) -> None:
    from cogbench.finetune.checkpoint import Checkpoint

    if output and table.file and output.resolve() == table.file.resolve():
        raise CogbenchError(f"--output would overwrite {table.file}. Give another name.")
    if output and output.is_dir():
        raise CogbenchError(f"--output names a file, and {output} is a folder.")
    checkpoint = Checkpoint(model)
    config = checkpoint.config
    id_columns = [id_column] if id_column else ["item_id", "id"]
    rows = read_table(table, [text_column, *filter(None, [id_column]), *config.profile_columns], id_columns)
    found = next((column for column in id_columns if column in rows.frame), None)
    ids = rows[found] if found else pd.Series(np.arange(1, len(rows.frame) + 1), dtype=str)
    for faulty, problem in [
        (rows[text_column] == "", "there is no text. Add it, or remove the row."),
        (ids.duplicated() | (ids == ""), "the id is empty or repeated. Give each text its own."),
    ]:
        if (row := first_true(faulty)) is not None:
            raise rows.error(row, problem)
    texts, described = rows[text_column].tolist(), []
    for row, values in enumerate(rows.frame[config.profile_columns].to_numpy()):
        known = {
            name: value
            for name, value in zip(config.profile_columns, values, strict=True)
            if folded(value) not in BLANKS
        }
        try:
            described.append(profiles.describe(known, config.recipe.profile))
        except CogbenchError as error:
            raise rows.error(row, str(error)) from None

    parts = [slice(start, start + _TEXTS_AT_ONCE) for start in range(0, len(texts), _TEXTS_AT_ONCE)]
    results = [checkpoint.predict(texts[part], described[part]) for part in tqdm(parts, disable=len(parts) < 2)]
    probabilities = np.concatenate([values for values, _ in results]).reshape(-1, config.scale.size)
    # A spreadsheet would run an id that starts like a formula.
    safe_ids = ids.str.replace(r"^(?=[=@]|[-+](?!\d+$))", "'", regex=True)
    cells = pd.MultiIndex.from_product([safe_ids, list(config.statements)], names=["item_id", "dimension"])
    frame = pd.DataFrame(probabilities, cells, value_columns(config.scale))
    frame["mean"] = probabilities @ config.scale.ratings
    if output:
        with atomic_write(output) as temporary:
            frame.to_csv(temporary, float_format="%.6f")
    else:
        frame.to_csv(sys.stdout, float_format="%.6f")
    windowed = sum(int(flags.sum()) for _, flags in results)
    print(
        f"Texts: {len(texts):,}. Longer than {checkpoint.window_length} tokens, and read in windows: {windowed:,}.",
        file=sys.stderr,
    )
