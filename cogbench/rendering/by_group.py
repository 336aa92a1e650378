"""Scores by group: a dictionary that prints as a table, and says what it shows."""

from typing import Any

import pandas as pd

from cogbench.analysis.subgroup_gaps import POOLED
from cogbench.errors import listing
from cogbench.text_tables import figure, p_value, text_table


class ByGroup(dict[str, Any]):
    """Under "groups": each group's score or, in a comparison, B's minus A's, and the test of its gap to the others."""

    @property
    def is_comparison(self) -> bool:
        return any("a" in own for own in self["groups"].values())

    @property
    def verdict(self) -> str:
        gaps = {name: own["gap"] for name, own in self["groups"].items() if own["gap"]["p"] is not None}
        subject = f"B - A in {self['metric']}" if self.is_comparison else self["metric"]
        if not gaps:
            return f"No gap by {self['column']} can be tested: that needs two scored groups, with two situations each."
        chance = f"adjusted {p_value(min(gap['p_adjusted'] for gap in gaps.values()))}"
        found = {name: gap["difference"] > 0 for name, gap in gaps.items() if gap["significant"]}
        if not found:
            return f"No gap in {subject} is shown by {self['column']} (smallest {chance})."
        sides = [
            f"{side} for {listing(names, 20)}"
            for side, is_higher in [("higher", True), ("lower", False)]
            if (names := [name for name in found if found[name] == is_higher])
        ]
        return f"By {self['column']}, {subject} is {', and '.join(sides)} (smallest {chance})."

    @property
    def explanation(self) -> list[str]:
        """What is estimated, and how to read the columns."""
        whom = "people like its own raters" if self["of"] == "raters" else "people like the raters, on its situations"
        lines = [f"A group's {self['metric']} is the distance to {whom}. Lower is better, and 0 is perfect."]
        if self["metric"] == POOLED:
            lines.append("It pools brier with each scale's cramer, divided by its number of points less one.")
        if any(own["alone"] for own in self["groups"].values()):
            lines.append(
                "A rating that is alone, as its group's only one in a cell, shows only how the group leans on average."
            )
        return [*lines, "A gap is to the mean of the other groups. Holm's correction adjusts p, and not the intervals."]

    def to_frame(self) -> pd.DataFrame:
        """A row for each group. The test of its gap is in the columns that start with `gap_`."""
        frame = pd.json_normalize(list(self["groups"].values()), sep="_").rename(columns={"gap_difference": "gap"})
        return frame.set_axis(pd.Index(list(self["groups"]), name=self["column"]))

    def __repr__(self) -> str:
        columns = {"raters": "raters", "situations": "situations", "ratings": "ratings", "alone": "alone"}
        groups = self["groups"]
        columns = {key: title for key, title in columns.items() if any(own[key] for own in groups.values())}
        columns |= {"a": "A", "b": "B", "value": "B - A"} if self.is_comparison else {"value": self["metric"]}
        columns |= {"low": "95% from", "high": "to"}
        header, rows = [self["column"], *columns.values()], []
        header += [*["adjusted p", ""] * self.is_comparison, "gap", "95% from", "to", "adjusted p", ""]
        for name, own in groups.items():
            row = [" ".join(name.split()), *(figure(own[key]) for key in columns)]
            row += _tested(own) if self.is_comparison else []
            rows.append(
                [*row, *(figure(own["gap"][key]) for key in ("difference", "low", "high")), *_tested(own["gap"])]
            )
        notes = [*self.explanation, "* is an adjusted p below 0.05.", *self["caveats"]]
        return "\n".join([self.verdict, "", text_table(header, rows), *notes])


def _tested(test: dict[str, Any]) -> list[str]:
    return [figure(test["p_adjusted"]), "*" * test["significant"]]
