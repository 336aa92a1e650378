"""Plain sentences on what a reader of scores should know."""

from collections.abc import Mapping
from typing import Any

from cogbench.errors import counted

UNNAMED_RATERS = (
    "The task names no raters (`columns.rater`). If people rated several texts each, the intervals are too narrow."
)
_NEGATIVE_SKILL = (
    "skill is negative: giving every text the raters' overall distribution would come closer to the panels."
)
_NOT_TUNED = (
    "There are no _tuned figures: the prompts may have shown the task's own ratings, so a temperature that is "
    "chosen on other situations would depend on the ratings that it is scored on."
)
_NEGLIGIBLE = 1e-9


def reply_caveats(failed_cells: int, rate: float | None) -> list[str]:
    notes = {
        f"A valid reply is missing in {counted(failed_cells, 'cell')}. Each is scored as uniform.": failed_cells,
        "The model rarely answers in the format (valid_rate), so the scores say little about it.": rate and rate < 0.1,
    }
    return _that_apply(notes)


def run_caveats(scores: Mapping[str, Any]) -> list[str]:
    """What a reader should know of the system and its replies."""
    seen = scores["texts_seen_in_training"]
    notes = {
        f"It was trained on {seen:,} of the task's texts, so these scores are no test of it.": seen,
        "Its prompts showed rated examples, so compare it with other few-shot systems.": scores["few_shot"],
        "It is calibrated, so it has learnt from the raters. That is a track of its own.": (
            scores["calibrated"] and not scores["history"]
        ),
        "It was told how each rater answered other situations. That is a track of its own.": scores["history"],
        _NOT_TUNED: scores["tuning_would_leak"],
    }
    return _that_apply(notes) + reply_caveats(scores["failed_cells"], scores["valid_rate"])


def study_caveats(scores: Mapping[str, Any]) -> list[str]:
    """What a reader should know of the ratings that were scored on. It holds for any system."""
    has_panels = any(value is not None for key, value in scores.items() if key.startswith(("cramer", "brier")))
    tied = scores.get("tied_cells", 0)
    notes = {
        f"Precision, recall and F1 leave out {counted(tied, 'cell')} in which the raters tie.": tied,
        UNNAMED_RATERS: scores["raters"] is None and has_panels,
        f"This is a partial run, on {counted(scores['situations'], 'situation')}. These are not the task's scores.": (
            scores["partial"]
        ),
        "The errors are blank, because they need two situations.": scores["situations"] < 2,
        "There is one rater, so the errors say nothing of how other people would rate.": scores["raters"] == 1,
        "The raters never disagree, so worth_raters is 0 for any system that errs.": scores["worth_raters"] == 0,
        "brier, cramer and skill are undefined: no cell has two raters.": not has_panels,
        "skill is undefined: on these cells, ignoring the text is already perfect within the noise.": (
            has_panels and scores["skill"] is None
        ),
    }
    return _that_apply(notes)


def caveats(scores: Mapping[str, Any]) -> list[str]:
    """All that a reader of these scores should know."""
    is_below_prior = (scores["skill"] or 0) < -_NEGLIGIBLE
    return run_caveats(scores) + study_caveats(scores) + [_NEGATIVE_SKILL] * is_below_prior


def what_errors_count(found: dict[str, Any]) -> str:
    raters = f" and {found['raters']:,} raters" if (found["raters"] or 0) > 1 else ""
    return counted(found["situations"], "situation") + raters


def _that_apply(notes: dict[str, Any]) -> list[str]:
    return [note for note, applies in notes.items() if applies]
