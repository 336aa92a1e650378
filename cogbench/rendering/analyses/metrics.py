"""How the metrics move with the temperature, and with each other."""

from cogbench.analysis import breakdowns
from cogbench.rendering import figures
from cogbench.rendering.analyses.part import PAPER, Part
from cogbench.rendering.glossary import meanings
from cogbench.rendering.result_table import ResultTable
from cogbench.rendering.sections import Section, for_each, side_by_side
from cogbench.scoring.metrics import HEADLINE


def temperature(part: Part) -> list[Section]:
    """Only an exact run, an encoder or a table can be given another temperature afterwards."""
    tunable = {name: one for name, one in part.systems.items() if one.aligned.predictions.temperature is not None}
    if not tunable or not part.distance:
        return []
    frame = for_each(tunable, breakdowns.temperature_curve, "temperature").dropna(axis=1, how="all")
    drawn = []
    for key in frame.columns.intersection([*HEADLINE]):
        values = side_by_side(frame, "temperature", key).reindex(columns=[*part.systems])
        label = f"{key} (lower is better)"
        drawn.append(figures.curves(f"temperature_{key}", f"{key} by temperature", values, "temperature", label))
    text = (
        "The scores if a system's probabilities are made sharper (below 1) or flatter (above 1). At 0 it gives only "
        f"its likeliest answer. Compare Table A5 of {PAPER}."
    )
    if len(tunable) < len(part.systems):
        text += " The systems that are missing here cannot be given another temperature after their run."
    table = ResultTable("temperature", "Scores by temperature", frame, folded=True)
    return [Section("Temperature", text, drawn, [table], terms=meanings(frame.columns))]


def correlations(part: Part) -> list[Section]:
    """On two points, wasserstein is mean_mae. Unordered options have no metric but brier."""
    if not part.is_scale:
        return []
    frame = for_each(part.systems, breakdowns.metric_correlations, "metrics")
    if (frame := frame.dropna(subset=["over dimensions", "over cells"], how="all")).empty:
        return []
    text = (
        f"Pearson's r between each two metrics. Compare Table A9 of {PAPER}, which does not say whether its points "
        "are dimensions or cells."
    )
    terms = meanings(name for pair in frame["metrics"][::-1] for name in pair.split(" with "))
    table = ResultTable("correlations", "Correlations", frame, folded=True)
    return [Section("Correlations between metrics", text, tables=[table], terms=terms)]
