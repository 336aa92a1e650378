"""The report's section on whom each system fits."""

from markupsafe import Markup

from cogbench.analysis.subgroup_gaps import score_by
from cogbench.analysis.subgroups import Subgroups
from cogbench.rendering import figures
from cogbench.rendering.by_group import ByGroup
from cogbench.rendering.headings import Heading
from cogbench.rendering.html import render
from cogbench.rendering.result_table import ResultTable
from cogbench.rendering.sections import Section, side_by_side, stacked
from cogbench.scoring.summary import Evaluation

_SIZES = ["raters", "situations", "ratings", "alone"]
_SHOWN = ["value", "value_stderr", "value_df", "gap", "gap_stderr", "gap_df", "gap_p_adjusted"]


def by_group_section(systems: dict[str, Evaluation], subgroups: Subgroups) -> Section:
    found = {name: ByGroup(score_by(system, subgroups)) for name, system in systems.items()}
    first, column = next(iter(found.values())), subgroups.column
    metric, frames = first["metric"], {name: own.to_frame() for name, own in found.items()}
    frame = stacked(frames, "group").rename(columns={"stderr": "value_stderr", "df": "value_df"})
    frame = frame.astype(dict.fromkeys([*_SHOWN, "high"], float)).assign(margin=lambda own: own["high"] - own["value"])
    values, margins = (side_by_side(frame, "group", key) for key in ("value", "margin"))
    title, explanation = f"{metric} by {column}", " ".join(first.explanation)
    scores = frame[["system", "group", *_SHOWN]].rename(columns=lambda name: name.replace("value", metric))
    sizes = first.to_frame()[_SIZES].reset_index(names="group")
    headings = {"group": Heading(column), "gap_p_adjusted": Heading("Adjusted p")}
    verdicts = [Markup("<b>{}</b>: {}").format(name, own.verdict) for name, own in found.items()]
    several = len(systems) > 1
    footnote = "Each line in the figure is a 95% interval." + " No p is corrected for the number of systems." * several
    return Section(
        f"By {column}",
        explanation,
        [figures.dots("by_group", title, values, f"{metric}: lower is better", margins=margins, zero=True)],
        [
            ResultTable("by_group", title, scores, folded=several, caption=explanation, headings=headings),
            ResultTable("group_sizes", f"Group sizes by {column}", sizes, folded=True, headings=headings),
        ],
        warnings=first["caveats"],
        html=Markup(render("findings.html", paragraphs=verdicts, footnote=footnote)),
    )
