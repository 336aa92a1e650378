"""Predictions for a table of texts that nobody has rated."""

import numpy as np
import pandas as pd
from tqdm import tqdm

from cogbench.errors import CogbenchError
from cogbench.finetune.checkpoint import Checkpoint
from cogbench.predictions import SEEN_COLUMN, value_columns
from cogbench.prompting import profiles
from cogbench.spec.schema import TableSource
from cogbench.tables.reading import read_texts
from cogbench.tables.values import BLANKS, folded, text_key

_TEXTS_AT_ONCE = 512


def predict_table(
    checkpoint: Checkpoint, table: TableSource, id_column: str | None, text_column: str
) -> tuple[pd.DataFrame, int]:
    """Return a row for each text and dimension, and how many texts were read in several windows."""
    config = checkpoint.config
    rows, ids = read_texts(table, id_column, text_column, config.profile_columns)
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
    cells = pd.MultiIndex.from_product([ids, list(config.statements)], names=["item_id", "dimension"])
    frame = pd.DataFrame(probabilities, cells, value_columns(config.scale))
    frame["mean"] = probabilities @ config.scale.ratings
    seen = np.isin([text_key(text) for text in texts], config.seen_texts)
    if seen.any():
        frame[SEEN_COLUMN] = seen.repeat(len(config.statements)).astype(int)
    return frame.reset_index(), sum(int(flags.sum()) for _, flags in results)
