"""What `predict` says beside its table: what happened to the texts, and how far the figures can be trusted."""

from collections.abc import Sequence

import pandas as pd

from cogbench.analysis.calibration import Calibrator
from cogbench.finetune.locations import BUILTIN_FOLDER
from cogbench.finetune.lora_info import LoraInfo
from cogbench.own_texts.unrated_task import DEFAULT_TASK
from cogbench.predictions import Predictions
from cogbench.scoring.caveats import reply_caveats
from cogbench.tables.values import BLANKS, folded
from cogbench.text_tables import text_table

ERRORS_FILE = BUILTIN_FOLDER / "errors.csv"
CORPORA = {"EnVent": "cogapp_envent", "FGE": "cogapp_fge", "CovidET": "cogapp_covidet"}
_SPREAD = "A standard deviation (sd) is the predicted disagreement between people. It is not the model's error."


def about_the_run(texts: pd.Series, predictions: Predictions, calibrator: Calibrator | None) -> list[str]:
    made, rows = predictions.provenance, predictions.rows
    empty = int((texts == "").sum())
    counts = {
        "Texts": len(texts),
        "Empty, and left blank": empty,
        "Such as NA or a full stop, and rated as they stand": int(texts.map(folded).isin(BLANKS).sum()) - empty,
        "Too long for the encoder, and read in windows": made.get("texts_in_windows"),
        "Cells without a valid reply, and left blank": int((~predictions.values.any(axis=1)).sum()),
    }
    notes = [" ".join(f"{what}: {count:,}." for what, count in counts.items() if count)]
    notes += reply_caveats(0, rows["valid"].sum() / rows["asked"].sum())
    if calibrator and (fitted := calibrator.fitted_on.get("model")) and fitted != made.get("model"):
        notes.append(f"The calibrator was fitted on {fitted}, and this is {made.get('model')}. It suits only its own.")
    return notes


def about_default_questions(adapter: LoraInfo) -> str:
    """An adapter does not store its prompts, so it cannot bring its own questions as an encoder does."""
    return (
        f"These are the questions of {DEFAULT_TASK}, and the adapter has learnt those of {adapter.data['task']}. "
        "If they differ, give that task as --task."
    )


def about_the_model(dimensions: Sequence[str], *, is_builtin: bool) -> list[str]:
    if not is_builtin:
        return [_SPREAD, "To measure that error, run the model with lm_eval on a task that people have rated."]
    errors = pd.read_csv(ERRORS_FILE).pivot(index="dimension", columns="corpus", values="mae").loc[list(dimensions)]
    rows = (
        [name, *("" if pd.isna(one) else f"{one:.2f}" for one in own)] for name, *own in errors[[*CORPORA]].itertuples()
    )
    return [
        _SPREAD,
        "This is the model's error: how far its mean was from the readers' mean, on average, on the scale of 1 to 5.",
        text_table(["dimension", *CORPORA], rows),
        "builtin knows only English. It learnt from short accounts of events (EnVent), and is weaker on other texts, "
        "such as those of FGE and CovidET.",
        f"Its model card is {BUILTIN_FOLDER / 'README.md'}.",
    ]
