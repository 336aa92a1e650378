"""A comparison of two systems: a dictionary that prints as a verdict."""

from typing import Any

import pandas as pd

from cogbench.scoring.caveats import what_errors_count
from cogbench.scoring.metrics import metric_of
from cogbench.text_tables import figure, p_value, text_table


class Comparison(dict[str, Any]):
    """Paired tests of B minus A: for each metric under "overall", and for each dimension under "dimensions"."""

    @property
    def verdict(self) -> str:
        metric = self["metric"]
        test = self["overall"][metric]
        better = "B" if (test["difference"] > 0) == _higher_is_better(metric) else "A"
        finding = f"{better} is better" if test["significant"] else "No difference is shown"
        return f"{finding} in {metric} ({p_value(test['p'])})."

    def to_frame(self) -> pd.DataFrame:
        """A row for each test."""
        return pd.concat({part: pd.DataFrame.from_dict(self[part], "index") for part in ("overall", "dimensions")})

    def __repr__(self) -> str:
        higher = ", ".join(name for name in self["overall"] if _higher_is_better(name))
        paragraphs = [
            f"A: {self['a']}\nB: {self['b']}",
            "\n".join([self.verdict, *self["caveats"]]),
            _table("overall", self["overall"]),
            _table(f"{self['metric']} by dimension", self["dimensions"]),
            f"Lower is better{higher and f', except for {higher}'}. "
            f"Tests are paired, and count {what_errors_count(self)}.\n"
            "* is an adjusted p below 0.05: Holm's correction, over the dimensions and over the other metrics.\n"
            "The intervals are not adjusted.",
        ]
        papers_test = (
            "The paper's test (Table A8) that B's wasserstein is lower: one-tailed, unpaired, not corrected,\n"
            "and blind to shared raters.\n"
            + text_table(["dimension", "p"], ([name, figure(p)] for name, p in self["paper_t_test"].items()))
        )
        paragraphs += [papers_test] * bool(self["paper_t_test"])
        return "\n\n".join([*paragraphs, repr(self["by"])] if "by" in self else paragraphs)


def _higher_is_better(key: str) -> bool:
    metric = metric_of(key)
    return bool(metric and metric.higher_is_better)


def _table(title: str, tests: dict[str, Any]) -> str:
    keys = ["a", "b", "difference", "low", "high", "p", "p_adjusted"]
    rows = ([name, *(figure(test[key]) for key in keys), "*" * test["significant"]] for name, test in tests.items())
    return text_table([title, "A", "B", "B - A", "95% from", "to", "p", "adjusted p", ""], rows)
