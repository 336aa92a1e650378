"""Corpora of texts with one emotion each."""

from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import Field, model_validator

from cogbench.corpora.surveys import read_survey
from cogbench.errors import CogbenchError, excerpt, suggestion
from cogbench.resources import TASK_CONFIGS
from cogbench.spec.loading import YAML_SUFFIXES, find_task, load_spec
from cogbench.spec.schema import TableSource, YamlKeys
from cogbench.spec.sources import TableOption
from cogbench.spec.yaml_files import builtin_files, read_yaml
from cogbench.survey import Survey
from cogbench.tables.reading import checked_ids, read_lines, read_texts
from cogbench.tables.values import folded


class Corpus(YamlKeys):
    """What a user says of a corpus: its `name`, their `file`, or both."""

    name: str | None = None
    """enisear, deisear, isear, tec, blogs, or a task with an `emotion` field."""
    file: Path | None = None
    id: str | None = None
    text: str | None = None
    emotion: str | None = None
    encoding: str = "utf-8"
    quoted: bool = True
    sheet: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _a_table_is_a_file(cls, keys: Any) -> Any:
        keys = {"name": keys} if isinstance(keys, str) else keys
        if (
            isinstance(keys, dict)
            and not keys.get("file")
            and Path(str(keys.get("name"))).suffix.lower() not in ("", *YAML_SUFFIXES)
        ):
            return keys | {"name": None, "file": keys["name"]}
        return keys


class _Layout(TableSource):
    id: str | None = None
    text: str = "text"
    emotion: str = "emotion"
    names: dict[str, str] = Field(default={})
    line_break: str | None = None
    lines: str | None = None
    lines_look_like: str = ""

    yaml_key = "corpus"

    def option(self, name: TableOption) -> str:
        if name in ("member", "records"):
            return f"{super().option(name)}, in a recipe"
        return f"--{'no-' * (name == 'quoted')}{name} (in a recipe, {super().option(name)})"


@cache
def builtin_corpora() -> dict[str, dict[str, Any]]:
    return read_yaml(TASK_CONFIGS / "enisear" / "emotion_corpora.yml")


def pinned_corpora() -> list[TableSource]:
    return [_Layout(**keys) for keys in builtin_corpora().values() if "url" in keys]


def read_emotions(corpus: Corpus) -> pd.DataFrame:
    """Return the columns `text` and `emotion` (in lower case), indexed by id."""
    if corpus.file and not corpus.file.is_file():
        raise CogbenchError(f"{corpus.file} is not a file. Check its name.")
    name = corpus.name or ""
    keys = builtin_corpora().get(name.lower(), {"task": name} if name else {})
    own = corpus.model_dump(exclude={"name"}, exclude_defaults=True)
    if task := keys.get("task"):
        if task not in builtin_files() and not Path(task).is_file():
            raise CogbenchError(f"There is no corpus or file {name!r}. {suggestion(name, builtin_corpora())}")
        if own:
            raise CogbenchError(f"{name} has its own texts and columns. For another table, give that file alone.")
        survey = read_survey(load_spec(find_task(task)))
        if (emotions := emotions_of(survey)) is None:
            raise CogbenchError(f"{name} has no emotions. Name their column in its YAML: fields: {{emotion: COLUMN}}")
        return survey.situations[["text"]].assign(emotion=emotions)
    if not (corpus.file or "url" in keys):
        raise CogbenchError(f"cogbench may not pass {name or 'this corpus'} on. Name your copy, as `file` or --file.")
    return _read(_Layout(**keys | own | ({"url": None, "sha256": None} if corpus.file else {})))


def emotions_of(survey: Survey) -> pd.Series | None:
    fields = {folded(name): name for name in survey.situations.columns}
    return survey.situations[fields["emotion"]].map(folded) if "emotion" in fields else None


def _read(layout: _Layout) -> pd.DataFrame:
    if layout.lines:
        rows = read_lines(layout, layout.lines, f"the form {layout.lines_look_like}", ["source_id", "text", "emotion"])
        ids = checked_ids(rows, layout.text)
    else:
        rows, ids = read_texts(layout, layout.id, layout.text, [layout.emotion])
    texts = rows[layout.text]
    if layout.line_break:
        texts = texts.str.replace(layout.line_break, " ", regex=True).str.strip()
    names = {folded(stored): name for stored, name in layout.names.items()}
    emotions = rows[layout.emotion].map(folded).replace(names)
    # The native formats' own ids and sentence numbers may repeat.
    source = {"source_id": rows["source_id"]} if layout.lines else {}
    return pd.DataFrame({**source, "text": texts, "emotion": emotions}).set_axis(ids)


def check_same_texts(first: pd.Series, second: pd.Series, sources: str) -> None:
    """Refuse two sources that give the same id to different texts.

    A text may differ a little, for example by having its emotion word hidden in one source.
    """
    ids = first.index.intersection(second.index, sort=False)
    ours, theirs = first[ids].map(folded), second[ids].map(folded)
    words = zip((set(text.split()) for text in ours), (set(text.split()) for text in theirs), strict=True)
    unlike = pd.Series([len(one & other) < len(one | other) / 2 for one, other in words], ids, dtype=bool)
    moved = (ours != theirs) & theirs.isin(ours) & ours.isin(theirs)
    if (wrong := unlike if unlike.mean() > 0.1 else moved).any():
        at = str(wrong.idxmax())
        raise CogbenchError(
            f"{sources} have different texts under the id {at!r}: {excerpt(first[at])} and {excerpt(second[at])}. "
            "Give each text the same id in both."
        )
