"""Printing agreement and cross-validation for people."""

from typing import Any

from cogbench.annotation.rules import no_rule_note
from cogbench.cli.display import show_table
from cogbench.scoring.hard_labels import MEASURES
from cogbench.scoring.uncertainty import SUFFIXES
from cogbench.text_tables import figure

_TEXTS_SHOWN = 5
_EMOTION_SYSTEMS = {"text": "from the text", "appraisals": "through the appraisals", "oracle": "by the oracle ensemble"}


def show_agreement(found: dict[str, Any], earlier: dict[str, Any]) -> None:
    """Tables that are equal to those of the `earlier` round are not repeated."""
    print(f"{found['task']}: {found['texts']:,} texts.")
    if found["kappa"]:
        _show_columns("Cohen's kappa", found["kappa"])
    else:
        print("Cohen's kappa needs a pair of fixed annotators: the task must name its raters, and have at most 20.")
    _show_columns("Krippendorff's alpha", {"alpha": found["alpha"]})
    _show_columns("Mean rating by emotion", found.get("mean_by_emotion", {}))
    for name, counts in found.get("counts_by_emotion", {}).items():
        if counts != earlier.get("counts_by_emotion", {}).get(name):
            _show_columns(f"Yes answers by emotion: {name}", counts)
    if found.get("tied_cells"):
        print(f"On {found['tied_cells']:,} cells the annotators tie, so there is no majority.")
    if found.get("kappa_with_rules"):
        _show_columns("Cohen's kappa with the rules", found["kappa_with_rules"])
        print(no_rule_note(found["without_rule"]))
        _show_left_out(found["not_compared_with_rules"])
    elif "kappa_with_rules" in found:
        print("The rules have none of this task's dimensions. Give --rules, or use their names.")
    print()


def show_change(change: dict[str, Any]) -> None:
    print(f"From the first round to the second, on the {change['shared_texts']:,} texts that both have.")
    _show_left_out(change["not_compared"])
    if not change["kappa"]:
        print("No pair of annotators has the same names in both rounds, so there is no change in kappa.")
    for pair, columns in change["kappa"].items():
        _show_columns(f"Cohen's kappa: {pair}", columns)
    _show_columns("Krippendorff's alpha", change["alpha"])
    if unranked := change["shared_texts"] - len(change["texts"]):
        print(f"\n{unranked:,} texts lack two annotators in one of the rounds, and are not ranked.")
    if not change["texts"]:
        return
    if not (moved := [text for text in change["texts"] if text["changes"]]):
        print("\nAgreement is the same on every text. To compare a model's two rounds, give --predictions twice.")
        return
    print(f"\nAgreement changes on {len(moved):,} texts. The two ends of their ranking (--json has all):")
    for text in moved[:_TEXTS_SHOWN] + moved[_TEXTS_SHOWN:][-_TEXTS_SHOWN:]:
        changes = " ".join(f"{'+' if gain > 0 else '-'}{name}" for name, gain in text["changes"].items())
        print(f"\n{text['score']:+z.2f}  {text['item_id']}  {text['emotion'] or ''}  {changes}\n{text['text']}")


def show_crossval(tables: dict[str, Any]) -> None:
    print(f"{tables['folds_done']} of {tables['folds_planned']} folds, on {tables['texts']:,} texts.")
    print(no_rule_note(tables["without_rule"]))
    for name, scores in tables["appraisal"].items():
        _show_classification(f"Appraisals: trained on {tables['train_on']}, tested on {name}", scores)
        print(
            f"{scores['cells']:,} cells. A tie, a gap or no rule leaves {scores['cells_without_label']:,} unlabelled."
        )
        _show_left_out(scores["not_compared"])
    for name, scores in tables.get("emotion", {}).items():
        _show_classification(f"Emotions {_EMOTION_SYSTEMS[name]}", scores)


def _show_left_out(dimensions: list[str]) -> None:
    if dimensions:
        print(f"Not compared, since only one side has that name: {', '.join(dimensions)}.")


def _show_classification(title: str, scores: dict[str, Any]) -> None:
    micro, macro, *classes = [key[3:] for key in scores if key.startswith("f1_") and f"{key}_stderr" in scores]
    names = [*classes, macro, micro]
    columns = {measure: {name: scores[f"{measure}_{name}"] for name in names} for measure in MEASURES}
    errors = {f"f1{end}": {name: scores[f"f1_{name}{end}"] for name in names} for end in SUFFIXES[1:]}
    _show_columns(title, columns | errors)


def _show_columns(title: str, columns: dict[str, dict[str, Any]]) -> None:
    if columns:
        print(f"\n{title}")
        rows = next(iter(columns.values()))
        show_table(["", *columns], ([row, *(figure(own[row], 3) for own in columns.values())] for row in rows))
