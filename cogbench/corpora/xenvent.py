"""x-enVENT's JSON, in which each experiencer of a text lists the annotators' own experiencers that it merges."""

import re
from collections.abc import Iterator
from typing import Any

from cogbench.errors import CogbenchError
from cogbench.spec.sources import TableSource
from cogbench.tables.json_tables import Record, from_records, read_documents
from cogbench.tables.opening import TableFile
from cogbench.tables.rows import Rows
from cogbench.tables.wanted import Wanted


def read_xenvent(file: TableFile, table: TableSource, wanted: Wanted) -> Rows:
    """A row for each text, experiencer and annotator."""
    records = []
    for place, document in read_documents(file, table).items():
        try:
            records += [Record(place, (row,)) for row in _rows(document)]
        except (KeyError, IndexError, TypeError):
            raise CogbenchError(f"{file}, row {place} is not in x-enVENT's form. Remove `ratings.reader`.") from None
    return from_records(records, str(file), wanted)


def _rows(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    annotations = document["annotations"]
    # An annotation's id is that of the text, and then the annotator's letter.
    raw = {one["id"]: (own["id"][-1], one["appraisals"]) for own in annotations["raw"] for one in own["experiencers"]}
    for experiencer in annotations["aggregated"][0]["experiencers"]:
        situation = {
            "id": experiencer["id"],
            "text": document["text"],
            "experiencer": experiencer["text"],
            "mention": _mention(document["text"], experiencer),
            "original_dataset": document["original_dataset"],
        }
        for annotator, appraisals in sorted((raw[source] for source in experiencer["source"]), key=lambda own: own[0]):
            yield situation | {"annotator": annotator} | appraisals


def _mention(text: str, experiencer: dict[str, Any]) -> int | None:
    """Which occurrence of its words is meant, from 1, if there are several. The annotators marked it in the text."""
    words = re.escape(experiencer["text"].strip())
    ends = [match.end() for match in re.finditer(rf"(?<!\w){words}(?!\w)", text, re.IGNORECASE)]
    # Each "I" is the same person, and the writer has no place in the text.
    if len(ends) < 2 or words == "I" or experiencer["begin"] < 0:
        return None
    return 1 + sum(end <= experiencer["begin"] for end in ends)
