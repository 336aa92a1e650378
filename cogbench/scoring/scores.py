"""Scores: a dictionary that prints as a table."""

from typing import Any

import pandas as pd

from cogbench.scoring.caveats import caveats, what_errors_count
from cogbench.scoring.metrics import interval_of, is_lopsided, metric_of
from cogbench.scoring.uncertainty import SUFFIXES
from cogbench.text_tables import figure, span, text_table


class Scores(dict[str, Any]):
    """Each metric by name, with its standard error as `NAME_stderr`, and details. What is undefined is None."""

    @property
    def metrics(self) -> list[str]:
        """The keys of the registry's metrics that are defined."""
        return [key for key, value in self.items() if value is not None and f"{key}_stderr" in self and metric_of(key)]

    def to_frame(self) -> pd.DataFrame:
        """A row for each metric: its value, its standard error, and the ends of its 95% interval."""
        names = [name for name, value in self.items() if value is not None and f"{name}_stderr" in self]
        return pd.DataFrame(
            [(self[name], self[f"{name}_stderr"], *(self.interval(name) or (None, None))) for name in names],
            index=pd.Index(names, name="metric"),
            columns=["value", "stderr", "low", "high"],
            dtype=float,
        )

    def interval(self, name: str) -> tuple[float, float] | None:
        """The ends of a metric's 95% interval. That of `worth_raters` is lopsided, and may end at infinity."""
        error = self[f"{name}_stderr"]
        return None if error is None else interval_of(name, self[name], error, self[f"{name}_df"])

    def interval_text(self, name: str, digits: int = 4) -> str:
        """Such as "± 0.0040" or, if it is lopsided, "6.4 to 7.3". Empty if there is none."""
        if (ends := self.interval(name)) is None:
            return ""
        return span(*ends, digits=digits) if is_lopsided(name) else f"± {figure(ends[1] - self[name], digits)}"

    def worth_text(self) -> str:
        """Such as "about 6.9 raters (95% interval: 6.4 to 7.3)"."""
        about, interval = f"about {self['worth_raters']:.1f} raters", self.interval_text("worth_raters", digits=1)
        return f"{about} (95% interval: {interval})" if interval else about

    def worth_in_words(self) -> list[str]:
        """A sentence, or none if no cell has two raters or they never disagree. A caveat then says so."""
        if self["worth_raters"] is None:
            has_panels = any(name.startswith(("cramer", "brier")) for name in self.metrics)
            return ["worth_raters is undefined: on these cells, the system is perfect within the noise."] * has_panels
        if self["worth_raters"] == 0:
            return []
        return [f"The system is worth {self.worth_text()}. A fresh panel of that size is as accurate."]

    def __repr__(self) -> str:
        hidden = {name + suffix for name in self for suffix in SUFFIXES[1:]} | {"texts_seen_in_training"}
        shown = [name for name, value in self.items() if value is not None and not isinstance(value, bool | dict)]
        header = ["metric", "value", "95% interval", "stderr", "better"]
        if self["raters"]:
            header.append("stderr for these raters")
        table = text_table(header, (self._row(name)[: len(header)] for name in shown if name not in hidden))
        lines = [table, *self.worth_in_words(), f"The errors count {what_errors_count(self)}.", *caveats(self)]
        return "\n".join([*lines, "", repr(self["by"])] if "by" in self else lines)

    def _row(self, name: str) -> list[str]:
        row = [name, figure(self[name])]
        if f"{name}_stderr" in self:
            row += [self.interval_text(name) or "n/a", figure(self[f"{name}_stderr"])]
            row += [metric.better if (metric := metric_of(name)) else "higher"]
            row += [figure(self[f"{name}_stderr_fixed_raters"])]
        return row
