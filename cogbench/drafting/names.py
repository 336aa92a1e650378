"""What people and programs call their columns. Each list has the likeliest name first."""

import re
from collections.abc import Iterable, Sequence

from cogbench.tables.values import folded

TEXT = (
    *("text", "sentence", "vignette", "scenario", "situation", "story", "stimulus", "post", "tweet", "comment"),
    *("preamble", "content", "description"),
)
_THINGS = ("item", "text", "story", "situation", "vignette", "scenario", "stimulus", "stim", "instance", "post")
ID = (*(f"{thing}id" for thing in _THINGS), "id", *_THINGS, "key")
_PEOPLE = ("rater", "annotator", "participant", "subject", "worker", "respondent", "coder", "judge", "user")
RATER = (
    *(person + ending for person in _PEOPLE for ending in ("", "id", "s", "ids")),
    *("responseid", "prolificpid", "prolificid", "pid", "runid"),
)
DIMENSION = ("dimension", "question", "variable", "measure")
RATING = ("rating", "answer", "response", "value", "score")
ANNOTATIONS = ("annotations", "ratings", "judgments", "judgements", "responses", "labels", "answers", "data")

_DEMOGRAPHICS = ("age", "gender", "sex", "ethnicity", "race", "education", "country", "language", "consent")
_QUALTRICS = (
    *("startdate", "enddate", "status", "ipaddress", "progress", "durationinseconds", "finished", "recordeddate"),
    *("distributionchannel", "userlanguage", "locationlatitude", "locationlongitude", "externalreference"),
)
_JSPSYCH = ("trialtype", "trialindex", "timeelapsed", "internalnodeid", "pluginversion", "rt", "sliderstart")
_ABOUT_A_ROW = ("split", "lang", "source", "order", "questionorder", "index", "row", "file", "condition", "wave")
# Qualtrics adds these to a question's name for its timing, its display order and its free text.
_BESIDE_A_QUESTION = re.compile(r"(first.?click|last.?click|page.?submit|click.?count|[\W_]do([\W_].*)?|[\W_]text)$")


def bare(column: str) -> str:
    """Participant ID, participant_id and meta.participantId are one name."""
    return re.sub(r"[\W_]", "", folded(column).rpartition(".")[2])


def named(columns: Iterable[str], names: Sequence[str]) -> list[str]:
    """The columns that have one of these names, likeliest first."""
    return sorted((column for column in columns if bare(column) in names), key=lambda one: names.index(bare(one)))


def likeliest(columns: Iterable[str], names: Sequence[str]) -> str | None:
    return next(iter(named(columns, names)), None)


def is_bookkeeping(column: str) -> bool:
    """Whether this describes a rater, a session or a row."""
    return bare(column) in (*RATER, *_DEMOGRAPHICS, *_QUALTRICS, *_JSPSYCH, *_ABOUT_A_ROW, "id")


def is_beside_a_question(column: str) -> bool:
    return bool(_BESIDE_A_QUESTION.search(folded(column)))
