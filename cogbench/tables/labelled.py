"""SPSS and Stata files, which store a code for each answer and have labels for the codes."""

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd

from cogbench.errors import CogbenchError
from cogbench.spec.sources import TableSource
from cogbench.tables import limits
from cogbench.tables.opening import TableFile
from cogbench.tables.rows import Rows
from cogbench.tables.values import canonical, to_text
from cogbench.tables.wanted import Wanted


def read_labelled(file: TableFile, table: TableSource, wanted: Wanted) -> Rows:
    """A value that the file declares as missing is empty. The file names its own encoding, unless the table does."""
    import pyreadstat

    read = pyreadstat.read_dta if file.path.suffix.lower() == ".dta" else pyreadstat.read_sav
    encoding = None if table.encoding == "utf-8" else table.encoding
    try:
        _, about = read(str(file.path), metadataonly=True, encoding=encoding, output_format="dict")
        header = about.column_names
        limits.check_limit(file, "rows", about.number_rows or 0, limits.MAX_ROWS)
        names = {column: header[position] for column, position in wanted.positions(header, str(file)).items()}
        limits.check_limit(file, "values to read", (about.number_rows or 0) * len(names), limits.MAX_RATINGS)
        stored, _ = read(str(file.path), usecols=[*{*names.values()}], encoding=encoding, output_format="dict")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise CogbenchError(
            f"Cannot read {file} ({error}). Check that the file is whole, or name its encoding with "
            f"{table.option('encoding')}."
        ) from None
    columns, value_labels = {}, {}
    known_words = set(map(canonical, wanted.known_words))
    for column, name in names.items():
        own = sorted(about.variable_value_labels.get(name, {}).items(), key=lambda pair: _order(pair[0]))
        labels = value_labels[column] = {to_text(code): to_text(label) for code, label in own if to_text(label)}
        positions, values = pd.factorize(np.array(stored[name], dtype=object))
        codes = [*map(to_text, values)]
        texts = _answers(codes, labels, known_words) if wanted.is_answer(column) else _words(codes, labels)
        columns[column] = np.array([*texts, ""], dtype=object)[positions]
    frame = pd.DataFrame(columns, dtype=object)
    frame.index += 1
    wordings = {column: about.column_names_to_labels.get(name) or "" for column, name in names.items()}
    return Rows(str(file), frame, wordings=wordings, value_labels=value_labels)


def _order(code: float | str) -> tuple[bool, float | str]:
    return isinstance(code, str), code


def _words(codes: list[str], labels: Mapping[str, str]) -> list[str]:
    """Two codes with one label stay apart."""
    words = [labels.get(code, code) for code in codes]
    times = Counter(words)
    return [word if times[word] == 1 else f"{code} - {word}" for code, word in zip(codes, words, strict=True)]


def _answers(codes: list[str], labels: Mapping[str, str], known_words: set[str]) -> list[str]:
    """The labels if all are known, since codes are often arbitrary. Otherwise both, so that they are compared."""
    if all(canonical(labels.get(code, code)) in known_words for code in codes if code):
        return [labels.get(code, code) for code in codes]
    return [_numbered(code, labels[code]) if code in labels else code for code in codes]


def _numbered(code: str, label: str) -> str:
    if re.fullmatch(r"-?\d+( *[-=:.(\N{EN DASH}]\D*)?", label):
        return label  # The rater saw this number, whatever code it got.
    return code if re.search(r"\d", label) else f"{code} - {label}"
