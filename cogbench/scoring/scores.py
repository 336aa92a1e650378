"""Scores: a dictionary that prints as a table."""

from typing import Any

import pandas as pd

from cogbench.scoring.caveats import caveats, what_errors_count
from cogbench.scoring.metrics import metric_of
from cogbench.scoring.uncertainty import SUFFIXES, margin
from cogbench.text_tables import figure, text_table


class Scores(dict[str, Any]):
    """Each metric by name, with its standard error as `NAME_stderr`, and details. What is undefined is None."""

    @property
    def metrics(self) -> list[str]:
        """The keys of the registry's metrics that are defined."""
        return [key for key, value in self.items() if value is not None and f"{key}_stderr" in self and metric_of(key)]

    def to_frame(self) -> pd.DataFrame:
        """A row for each metric: its value, its standard error, and the ends of its 95% interval."""
        names = [name for name, value in self.items() if value is not None and f"{name}_stderr" in self]
        frame = pd.DataFrame(
            [(self[name], self[f"{name}_stderr"], self._margin(name)) for name in names],
            index=pd.Index(names, name="metric"),
            columns=["value", "stderr", "margin"],
            dtype=float,
        )
        half = frame.pop("margin")
        return frame.assign(low=frame["value"] - half, high=frame["value"] + half)

    def __repr__(self) -> str:
        hidden = {name + suffix for name in self for suffix in SUFFIXES[1:]} | {"texts_seen_in_training"}
        shown = [name for name, value in self.items() if value is not None and not isinstance(value, bool)]
        header = ["metric", "value", "95% interval", "stderr", "better"]
        if self["raters"]:
            header.append("stderr for these raters")
        table = text_table(header, (self._row(name)[: len(header)] for name in shown if name not in hidden))
        return "\n".join([table, f"The errors count {what_errors_count(self)}.", *caveats(self)])

    def _row(self, name: str) -> list[str]:
        row = [name, figure(self[name])]
        if f"{name}_stderr" in self:
            half = self._margin(name)
            row += ["n/a" if half is None else f"± {figure(half)}", figure(self[f"{name}_stderr"])]
            row += [metric.better if (metric := metric_of(name)) else "higher"]
            row += [figure(self[f"{name}_stderr_fixed_raters"])]
        return row

    def _margin(self, name: str) -> float | None:
        error = self[f"{name}_stderr"]
        return None if error is None else margin(error, self[f"{name}_df"])
