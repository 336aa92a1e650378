"""Every metric against its literal definition."""

from itertools import combinations, permutations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import sem, wasserstein_distance

from cogbench import CogbenchError
from cogbench.annotation.agreement import krippendorff_alpha
from cogbench.scoring import model_panels
from cogbench.scoring.baselines import baseline
from cogbench.scoring.summary import TEMPERATURES, score

from helpers.studies import predictions_for, survey_of

seeds = st.integers(0, 2**32 - 1)

PANEL_METRICS = ("wasserstein", "mean_mae", "var_mae")


def panel_errors(model, human):
    return np.array(
        [wasserstein_distance(model, human), abs(np.mean(model) - np.mean(human)), abs(np.var(model) - np.var(human))]
    )


def expected_errors(distributions, human):
    return sum(
        np.prod([one[point] for one, point in zip(distributions, model, strict=True)]) * panel_errors(model, human)
        for model in product(range(len(distributions[0])), repeat=len(human))
    )


def step(rating, points):
    return np.arange(points) >= rating


def random_panels(random, points, situations=2, fewest=1):
    return [random.integers(points, size=random.integers(fewest, 4)) for _ in range(situations)]


def panel_scores(survey, predictions):
    scores = score(survey, predictions)
    return [scores[name] for name in PANEL_METRICS]


@given(seeds, st.integers(2, 6))
def test_distributions(seed, points):
    random = np.random.default_rng(seed)
    panels = random_panels(random, points)
    values, survey = random.dirichlet([0.4] * points, len(panels)), survey_of(panels, points)
    literal = np.mean([expected_errors([p] * len(human), human) for p, human in zip(values, panels, strict=True)], 0)
    assert panel_scores(survey, predictions_for(survey, values)) == pytest.approx(literal, abs=1e-10)


@given(seeds, st.integers(2, 6))
def test_samples_are_drawn_without_replacement(seed, points):
    random = np.random.default_rng(seed)
    panels = random_panels(random, points)
    samples, survey = [random.integers(points, size=random.integers(1, 7)) for _ in panels], survey_of(panels, points)
    literal = [
        np.mean([panel_errors(model, human) for model in combinations(drawn, min(len(human), len(drawn)))], axis=0)
        for drawn, human in zip(samples, panels, strict=True)
    ]
    counts = [np.bincount(drawn, minlength=points) for drawn in samples]
    predictions = predictions_for(survey, counts, kind="counts", temperature=None)
    assert panel_scores(survey, predictions) == pytest.approx(np.mean(literal, axis=0), abs=1e-10)
    short = sum(len(drawn) < len(human) for drawn, human in zip(samples, panels, strict=True))
    assert score(survey, predictions)["short_cells"] == short


@given(seeds, st.integers(2, 5))
def test_profiles(seed, points):
    random = np.random.default_rng(seed)
    (human,) = random_panels(random, points, situations=1, fewest=2)
    values, survey = random.dirichlet([0.5] * points, len(human)), survey_of([human], points)
    scores = score(survey, predictions_for(survey, values, per_rater=True))
    cdfs, pairs = values.cumsum(axis=1), list(permutations(range(len(human)), 2))

    def gap(profile, rater):
        return cdfs[profile] - step(human[rater], points)

    assert [scores[name] for name in PANEL_METRICS] == pytest.approx(expected_errors(values, human), abs=1e-10)
    assert scores["cramer"] == pytest.approx(np.mean([gap(i, i) @ gap(j, j) for i, j in pairs]))
    assert scores["profile_gain"] == pytest.approx(
        np.mean([gap(j, i) @ gap(j, i) - gap(i, i) @ gap(i, i) for i, j in pairs])
    )


@pytest.mark.parametrize("samples", [None, 2, 3])
def test_cramer_is_unbiased_for_the_distance_between_populations(samples):
    people, model = np.array([0.2, 0.5, 0.3]), np.array([0.6, 0.1, 0.3])
    expectation = 0
    for human in product(range(3), repeat=2):
        survey = survey_of([human], 3)
        for drawn in product(range(3), repeat=samples or 0):
            values = np.bincount(drawn, minlength=3) if samples else model
            predictions = predictions_for(survey, [values], kind="counts" if samples else "probabilities")
            expectation += people[list(human)].prod() * model[list(drawn)].prod() * score(survey, predictions)["cramer"]
    assert expectation == pytest.approx(((people.cumsum() - model.cumsum()) ** 2).sum())


def test_own_profiles_gain_and_shuffled_ones_do_not():
    random = np.random.default_rng(0)
    own = random.dirichlet([0.5] * 5, (3000, 4))
    survey = survey_of([[random.choice(5, p=p) for p in cell] for cell in own], 5)
    shuffled = np.array([random.permutation(cell) for cell in own])
    real, null = (
        score(survey, predictions_for(survey, v.reshape(-1, 5), True, temperature=None)) for v in (own, shuffled)
    )
    assert real["profile_gain"] > 20 * real["profile_gain_stderr"]
    assert abs(null["profile_gain"]) < 3 * null["profile_gain_stderr"] < 0.03


@pytest.mark.parametrize("kind", ["probabilities", "counts", "profiles"])
def test_estimates_for_large_panels_are_seeded_and_good_to_a_thousandth(kind, monkeypatch):
    random = np.random.default_rng(1)
    survey = survey_of(random.integers(5, size=(40, 9)), 5)
    values = random.dirichlet([2] * 5, 360 if kind == "profiles" else 40)
    if kind == "counts":
        predictions = predictions_for(survey, random.multinomial(30, values), kind=kind, temperature=None)
    else:
        predictions = predictions_for(survey, values, per_rater=kind == "profiles", temperature=None)
    exact = panel_scores(survey, predictions)
    monkeypatch.setattr(model_panels, "MAX_OUTCOMES", 0)
    estimate = panel_scores(survey, predictions)
    assert exact != estimate == panel_scores(survey, predictions)
    assert estimate == pytest.approx(exact, abs=0.001)


def test_a_hundred_raters_on_eleven_points_match_simulation():
    random = np.random.default_rng(2)
    human, values = random.integers(11, size=100), random.dirichlet([3] * 11)
    survey = survey_of([human], 11)
    simulated = np.array([panel_errors(model, human) for model in random.choice(11, (4000, 100), p=values)])
    gaps = panel_scores(survey, predictions_for(survey, [values])) - simulated.mean(axis=0)
    assert (abs(gaps) < 4 * sem(simulated)).all()


def test_each_folds_temperature_is_chosen_on_the_other_folds():
    random = np.random.default_rng(3)
    panels, values = random.integers(3, size=(11, 2)), random.dirichlet([1] * 3, 11)

    def errors(situation, temperature):
        p = values[situation]
        p = (p == p.max()) * 1.0 if temperature == 0 else p ** (1 / temperature)
        return expected_errors([p / p.sum()] * 2, panels[situation])

    literal = []
    for i in range(11):
        best = min(TEMPERATURES, key=lambda t, i=i: sum(errors(j, t)[0] for j in range(11) if j % 5 != i % 5))
        literal.append(errors(i, best))
    survey = survey_of(panels, 3)
    scores = score(survey, predictions_for(survey, values))
    assert [scores[f"{name}_tuned"] for name in PANEL_METRICS] == pytest.approx(np.mean(literal, axis=0))


def test_temperature_zero_shares_ties():
    survey = survey_of([[0, 2]], 3)
    cold, shared = predictions_for(survey, [[0.4, 0.2, 0.4]], temperature=0), predictions_for(survey, [[0.5, 0, 0.5]])
    assert panel_scores(survey, cold) == panel_scores(survey, shared)


@pytest.mark.parametrize("per_rater", [False, True])
def test_a_cell_without_a_valid_reply_is_uniform_and_counted(per_rater):
    survey = survey_of([[0, 2], [1, 1]], 3)
    sure = [[0, 4, 0]] * (3 if per_rater else 1)
    failed = score(survey, predictions_for(survey, [[0, 0, 0], *sure], per_rater, kind="counts"))
    uniform = score(survey, predictions_for(survey, [[1 / 3] * 3, *np.sign(sure)], per_rater))
    assert failed == pytest.approx(uniform | {"failed_cells": 1})
    with pytest.raises(CogbenchError, match=r"No cell .* has a valid reply"):
        score(survey, predictions_for(survey, np.zeros((len(sure) + 1, 3)), per_rater, kind="counts"))


def test_what_is_undefined_is_none():
    lone = survey_of([[0], [1]], 3)
    scores = score(lone, baseline(lone, "uniform"))
    assert scores["cramer"] is scores["skill"] is scores["wasserstein_tuned"] is scores["valid_rate"] is None
    alike = survey_of([[0, 1], [0, 1]], 3)
    scores = score(alike, baseline(alike, "uniform"))
    assert scores["cramer"] is not None
    assert scores["skill"] is None


def test_krippendorff_alpha_matches_its_definition_over_pairs():
    panels = [[0, 0, 1], [3, 4], [2], [1, 2, 2, 4]]
    paired = [panel for panel in panels if len(panel) > 1]
    pooled = [rating for panel in paired for rating in panel]
    observed = sum((a - b) ** 2 / (len(panel) - 1) for panel in paired for a, b in permutations(panel, 2)) / len(pooled)
    expected = np.mean([(a - b) ** 2 for a, b in permutations(pooled, 2)])
    assert krippendorff_alpha(survey_of(panels, 5).counts[:, 0]) == pytest.approx(1 - observed / expected)
