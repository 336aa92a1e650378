"""The files that a corpus is read from, so that no command writes over them."""

from collections.abc import Iterator
from pathlib import Path

from cogbench.annotation.emotions import Corpus, builtin_corpora, pinned_corpora
from cogbench.resources import TASK_CONFIGS
from cogbench.spec.loading import find_task, load_spec
from cogbench.task_files import table_files, task_files


def corpus_files(corpus: Corpus) -> Iterator[Path]:
    yield TASK_CONFIGS
    if corpus.file:
        yield corpus.file
    elif task := builtin_corpora().get(str(corpus.name).lower(), {"task": corpus.name}).get("task"):
        yield from task_files(load_spec(path := find_task(task)), path)
    else:
        for table in pinned_corpora():
            yield from table_files(table)
