"""The sentences that open a report. Each "better", "worse", "too high" and "too low" rests on a test."""

from collections.abc import Iterable, Iterator
from math import comb
from typing import NamedTuple

from markupsafe import Markup

from cogbench.analysis.comparison import holm, paired_test, t_test
from cogbench.publishing.systems import track_of
from cogbench.rendering.analyses import Part
from cogbench.scoring.metrics import METRICS
from cogbench.scoring.summary import Evaluation
from cogbench.scoring.uncertainty import LEVEL, ROUNDING_NOISE, Estimate
from cogbench.text_tables import figure

TESTS = (
    "“Better”, “worse”, “too high” and “too low” rest on paired tests at the 5% level, corrected for their number. "
    "± gives a 95% interval."
)
# More systems than this are counted, where that leaves no doubt which they are.
_MOST_NAMES = 2


def ranked(systems: dict[str, Evaluation]) -> list[str]:
    """From the best score to the worst."""
    if not (metric := next(iter(systems.values())).ranking_metric):
        return [*systems]
    return sorted(systems, key=lambda name: systems[name].scores[metric], reverse=METRICS[metric].higher_is_better)


class Findings:
    def __init__(self, systems: dict[str, Evaluation], prior: Evaluation, parts: list[Part]) -> None:
        self._systems, self._prior, self._parts = {name: systems[name] for name in ranked(systems)}, prior, parts
        self._leader, *self._others = self._systems
        self._metric = systems[self._leader].ranking_metric

    @property
    def metrics(self) -> list[str]:
        """Those that the sentences can name."""
        distances = [part.distance for part in self._parts if len(self._parts) == 1]
        return [name for name in (self._metric, *distances) if name]

    def paragraphs(self) -> list[Markup]:
        topics = [self._worth(), self._ranking(), self._against_prior(), self._signal(), self._dimensions()]
        return [paragraph for topic in topics if (paragraph := Markup(" ").join(topic))]

    def _worth(self) -> Iterator[str]:
        worths = {name: one.scores["worth_raters"] for name, one in self._systems.items()}
        perfect = [name for name, worth in worths.items() if worth is None]
        if perfect and any(part.has_panels for part in self._parts):
            sentence = Markup("{} {} perfect within the noise, so no number of raters can be given.")
            yield sentence.format(_named(perfect), "are" if perfect[1:] else "is")
        # Where the raters never disagree, every worth is 0, and a warning says so.
        if not (defined := [name for name, worth in worths.items() if worth]):
            return
        first, *others = defined
        yield Markup("{} is worth {}.").format(_bold(first), self._systems[first].scores.worth_text())
        yield "A fresh panel of that size would predict people's answers equally well."
        rest = [Markup("{:.1f} for {}").format(worths[name], _bold(name)) for name in others]
        if len(others) > _MOST_NAMES:
            low, high = (end(worths[name] for name in others) for end in (min, max))
            rest = [Markup("{:.1f} to {:.1f} for the other {} systems").format(low, high, len(others))]
        if (prior := self._prior.scores["worth_raters"]) is not None:
            rest.append(Markup("{:.1f} for ignoring the text").format(prior))
        if rest:
            yield Markup("The figure is {}.").format(_listed(rest))

    def _ranking(self) -> Iterator[str]:
        if not (metric := self._metric):
            yield "No one score covers this task's ratings, so the systems are not ranked."
            return
        scores = self._systems[self._leader].scores
        score = f"{figure(scores[metric], 3)} {scores.interval_text(metric, 3)}".strip()
        score = score.replace(" ", "\N{NO-BREAK SPACE}")
        if self._others:
            end = "highest" if METRICS[metric].higher_is_better else "lowest"
            yield Markup("{} has the {} {}, {}.").format(_bold(self._leader), end, metric, score)
        else:
            yield Markup("{} has a {} of {}.").format(_bold(self._leader), metric, score)
        yield from self._against_the_others(metric)
        if metric == "wasserstein":
            yield "No cell has two raters, which cramer needs, and wasserstein rewards being too sure."
        elif metric != "skill" and scores[metric] < 0:
            yield "0 is perfect. A score can fall below it because the noise of the small panels is subtracted."

    def _against_the_others(self, metric: str) -> Iterator[str]:
        if not self._others:
            return
        # The leader was picked by these very scores, so the correction counts every pair that might have been tested.
        level = LEVEL / comb(len(self._systems), 2)
        chances = {
            name: paired_test(self._systems[self._leader], self._systems[name], metric)["p"] for name in self._others
        }
        beaten = [name for name, p in chances.items() if p is not None and p < level]
        if close := [name for name in self._others if name not in beaten]:
            yield Markup("These ratings cannot tell it from {}.").format(_named(close, "or"))
        if beaten:
            rest = _named(beaten) if len(beaten) <= _MOST_NAMES else f"the other {len(beaten)} systems"
            yield Markup("It is better than {}.").format(rest)
        records = [one.aligned.predictions.provenance for one in self._systems.values()]
        if len(tracks := dict.fromkeys(track_of(made) for made in records if made)) > 1:
            yield f"The systems are on different tracks ({', '.join(tracks)}), so they have not seen the same data."

    def _against_prior(self) -> Iterator[str]:
        if not (metric := self._metric):
            return
        tests = holm({name: paired_test(self._prior, one, metric) for name, one in self._systems.items()})
        better, worse, unclear = "better than", "worse than", "not shown to differ from"
        verdicts: dict[str, list[str]] = {better: [], unclear: [], worse: []}
        for name, test in tests.items():
            gains = test["significant"] and (test["difference"] > 0) == METRICS[metric].higher_is_better
            verdicts[better if gains else worse if test["significant"] else unclear].append(name)
        baseline = "the baseline that ignores the text (prior)"
        # The largest group comes last, so that it need not be named.
        groups = sorted((one for one in verdicts.items() if one[1]), key=lambda one: max(len(one[1]), _MOST_NAMES))
        for verdict, names in groups:
            subject: str = _named(names)
            if len(names) > _MOST_NAMES and verdict == groups[-1][0]:
                subject = f"{'The other' if groups[1:] else 'All'} {len(names)} systems"
            yield Markup("{} {} {} {}.").format(subject, "are" if names[1:] else "is", verdict, baseline)
            baseline = "that baseline"

    def _signal(self) -> Iterator[str]:
        """Of the first and the last system, so that a poor one with signal is told from one without any."""
        for name in dict.fromkeys([self._leader, *self._others[-1:]]):
            scores, metric, subject = self._systems[name].scores, self._metric, _bold(name)
            if (r := scores["mean_correlation"]) is not None:
                yield Markup("{} has a correlation of {:z.2f} with people's mean answers.").format(subject, r)
                subject = Markup("It")
            if metric not in ("cramer", "brier") or not (removable := scores.interval(f"{metric}_removable")):
                continue
            if removable[0] > ROUNDING_NOISE and scores[metric] > 0:
                sentence = Markup("{} could be recalibrated from a {} of {:z.3f} to about {:z.3f}.")
                yield sentence.format(subject, metric, scores[metric], scores[f"{metric}_remaining"])
            else:
                yield Markup("{} is not shown to gain from recalibration.").format(subject)

    def _dimensions(self) -> Iterator[str]:
        (part, *others), subject = self._parts, _bold(self._leader)
        # Scores on different scales cannot be put in one order.
        if not others and part.distance and (own := part.leaders_scores[part.distance]).nunique() > 1:
            sentence = Markup("{} has its lowest {} on {}, and its highest on {}.")
            yield sentence.format(subject, part.distance, own.idxmin(), own.idxmax())
            subject = Markup("It")
        yield from self._bias(subject)

    def _bias(self, subject: Markup) -> Iterator[str]:
        biases = {
            str(name): _Bias(part, *row)
            for part in self._parts
            if part.survey.is_ordered
            for name, *row in part.leaders_scores[["bias", "bias_stderr", "bias_df"]].dropna().itertuples()
        }
        tests = holm({name: t_test(Estimate(bias.value, bias.stderr, bias.df)) for name, bias in biases.items()})
        biased = [name for name, test in tests.items() if test["significant"]]
        if len(biased) == 1:
            sentence = Markup("{} is shown to be biased on {}: {}.")
            yield sentence.format(subject, biased[0], biases[biased[0]].in_words())
        elif biased:
            most = max(biased, key=lambda name: biases[name].share_of_scale)
            count = f"{len(biased)} of {len(biases)} dimensions"
            sentence = Markup("{} is shown to rate too high or too low on {}. Of these, the largest bias is on {}: {}.")
            yield sentence.format(subject, count, most, biases[most].in_words())
        elif biases:
            yield Markup("{} is not shown to rate too high or too low on any dimension.").format(subject)


class _Bias(NamedTuple):
    part: Part
    value: float
    stderr: float
    df: float

    @property
    def share_of_scale(self) -> float:
        return abs(self.value) / (self.part.survey.scale.size - 1)

    def in_words(self) -> str:
        too = "too high" if self.value > 0 else "too low"
        if self.part.is_scale:
            return f"{abs(self.value):.2f} {self.part.unit} {too}"
        return f"its share of {self.part.upper_option} is {100 * abs(self.value):.1f} percentage points {too}"


def _bold(name: str) -> Markup:
    return Markup("<b>{}</b>").format(name)


def _named(names: Iterable[str], last_word: str = "and") -> Markup:
    return _listed([*map(_bold, names)], last_word)


def _listed(items: list[Markup], last_word: str = "and") -> Markup:
    *others, last = items
    return Markup("{} {} {}").format(Markup(", ").join(others), last_word, last) if others else last
