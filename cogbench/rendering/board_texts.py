"""What the leaderboard says of each corpus and each track."""

from typing import NamedTuple


class Corpus(NamedTuple):
    name: str
    description: str


# By the corpus's folder in task_configs. The board of any other corpus has its task's description alone.
CORPORA = {
    "envent": Corpus(
        "EnVent",
        "People described an event from their own lives, and readers judged how the writer saw it "
        "(crowd-enVent: Troiano, Oberländer and Klinger 2023).",
    ),
    "fge": Corpus(
        "FGE",
        "Short stories in which a character meets an emotional event, rated for how the character sees it "
        "(Skerry and Saxe 2015).",
    ),
    "covidet": Corpus(
        "CovidET",
        "Reddit posts about life in the COVID-19 pandemic, rated for how the writer sees their situation "
        "(Zhan, Ong and Li 2023).",
    ),
    "enisear": Corpus(
        "enISEAR",
        "One-sentence accounts of an emotional event (Troiano, Padó and Klinger 2019), with yes-or-no appraisals "
        "(Hofmann, Troiano, Sassenberg and Klinger 2020).",
    ),
    "xenvent": Corpus(
        "x-enVENT",
        "Accounts of emotional events, rated for each person who takes part in them "
        "(Troiano, Oberländer, Wegge and Klinger 2022).",
    ),
}

TRACKS = {
    "baseline": "Ignores the text.",
    "prompted": "A language model that is asked as it is, with no examples.",
    "few-shot": "A language model that is shown rated examples of other texts.",
    "fine-tuned": "Trained on ratings of other texts.",
    "calibrated": "Adjusted to this benchmark's raters, but never on the text that it predicts.",
    "history": "Told how the same rater answered other texts.",
}
