"""Replies, and how each method turns them into a distribution."""

from itertools import permutations
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import log_expit, softmax

from cogbench import load_task
from cogbench.engines.grammar import END, START
from cogbench.methods import METHODS
from cogbench.methods.replies import final_answer
from cogbench.prompting.questionnaire import Question
from cogbench.spec.schema import ScaleSpec, Settings
from cogbench.survey import Answers, Scale

SPEC = load_task("cogapp_sample").spec
scales = st.builds(lambda low, size: (low, low + size - 1), st.integers(-5, 1), st.integers(2, 11))


def method(name, scale=(1, 5), **settings):
    spec = SPEC.model_copy(update={"scale": ScaleSpec(min=scale[0], max=scale[1])})
    return METHODS[name](spec, Settings(**settings))


def parse(name, reply, scale=(1, 5)):
    return method(name, scale).parse(final_answer(reply))


def combined(name, replies):
    return method(name).combine([[parse(name, reply) for reply in replies]])[0]


@pytest.mark.parametrize(
    "reply",
    [
        *("Rating: 4", "**Rating:** 4", "rating: [4]", "4", "Rating: 4/5", "Rating: 4 (Very)", "Rating: 4.0"),
        *("<think>maybe 2</think>Rating: 4", "Rating: 2?</think>\n\n4.", "Rating: 4 - Very much", "4 out of 5"),
        *("Sure! Rating:\n4\n\n5 would be too much.", "I would give a rating of 4.", '"Rating: 4"'),
        *("Where a rating of 1 is not at all, I give it a rating of 4.", "Frustrating: 5\nRating: 4", "Rating - 4"),
        *("[THINK]rating: 2[/THINK]Rating: 4", "Rating (1-5): 4", "### Rating\n4", "Rating: $\\boxed{4}$"),
        *("Rating: <4>", "I would rate this 4 out of 5."),
    ],
)
def test_replies_that_mean_four(reply):
    assert parse("sampled", reply) == 3


@pytest.mark.parametrize(
    "reply",
    [
        *("Rating: 7", "Rating: 10", "Rating: 4-5", "Rating: 3.5", "Rating: [Score]", "I was 2 hours late"),
        *("<think>Rating: 4", None, "", "Rating: 4/10", "Rating: 3 or 4", "2 hours late", "Rating: 3,5", "Rating: -1"),
        *("Rating: 3.5-4.0", "Rating: 4.0-5.0", "Rating: 4%", "1. The event was sudden.", "1) Read the text"),
        *("A score of 1 means not at all. Let me", "1: Not at all\n5: Extremely", "Rating:\n1. Suddenness: 4"),
        *("Rating: 1 (Not at all) to 5 (Extremely)", "<|channel|>analysis<|message|>Rating: 1"),
    ],
)
def test_invalid_replies(reply):
    assert parse("sampled", reply) is None


@given(
    scales,
    st.integers(-12, 12),
    st.sampled_from(["Rating: {}", "**Rating**: {}", "RATING: [{}]", "{}", "Rating: {}.0", "Rating: {}. That is all."]),
    st.sampled_from(["", " \n", "<think>Rating: 1</think>"]),
)
def test_a_rating_is_read_back_exactly_if_it_is_on_the_scale(scale, rating, form, before):
    expected = rating - scale[0] if scale[0] <= rating <= scale[1] else None
    assert parse("sampled", before + form.format(rating), scale) == expected


@given(st.lists(st.sampled_from([*"01259.,:>%/- \n٣", "Rating:", "Confidence:", "</think>", "9" * 400])).map("".join))
def test_no_reply_breaks_a_parser_or_gives_a_bad_distribution(reply):
    for name in ("sampled", "avgconf", "pairrank", "verbalized"):
        if parse(name, reply) is not None:
            assert combined(name, [reply]).sum() == pytest.approx(1)


@given(st.sampled_from(["avgconf", "pairrank", "verbalized"]), scales, st.randoms(use_true_random=False))
def test_whatever_a_grammar_allows_parses(name, scale, random):
    chosen = method(name, scale)
    grammar, state, text = chosen.grammar(), START, ""
    while state != END:
        piece, state = random.choice(grammar.rules[state])
        text += piece
    assert grammar.may_end(grammar.advance(grammar.start, text))
    assert len(text) <= grammar.longest
    assert chosen.parse(final_answer(chosen.opening + text)) is not None


def test_avgconf():
    replies = ["Rating: 1, Confidence: 0.2", "**Rating:** 2\n**Confidence:** 50%", "Rating: 1 (confidence .3)"]
    assert combined("avgconf", replies) == pytest.approx([0.5, 0.5, 0, 0, 0])
    assert combined("avgconf", ["Rating: 1, Confidence: 0"] * 3 + ["Rating: 5, Confidence: 0.0"])[0] == 0.75
    assert parse("avgconf", "Rating: 1, Confidence: 4") is parse("avgconf", "Rating: 1") is None


@pytest.mark.parametrize(
    ("name", "reply"),
    [
        ("avgconf", "Rating: 1, Confidence: 1 in 3"),
        ("avgconf", "Rating: 1, Confidence: 0."),
        ("verbalized", "1: 10%, 2: 10%, 3: 15%, 4: 40%, 5: 2"),
        ("verbalized", "1: 1/10, 2: 1/10, 3: 1/5, 4: 1/2, 5: 1/10"),
        ("verbalized", "1: 0-5%, 2: 5-10%, 3: 20%, 4: 30%, 5: 45%"),
    ],
)
def test_cut_off_numbers_fractions_and_ranges_are_invalid(name, reply):
    assert parse(name, reply) is None


def test_a_preamble_is_not_the_ranking():
    assert parse("pairrank", "The ratings 1, 2, 3, 4, 5:\nRanking: 5 > 4 > 3 > 2 > 1") == (4, 3, 2, 1, 0)


def test_verbalized():
    replies = ["Shares: 1: 50%, 2: 50%, 3: 0%, 4: 0%, 5: 0%", "5 (Extremely): 1.0\n4: 0\n3: 0\n2: 0\n1: 0"]
    assert combined("verbalized", replies) == pytest.approx([0.25, 0.25, 0, 0, 0.5])
    assert parse("verbalized", "1: 50%, 2: 50%") is parse("verbalized", "1: 0, 2: 0, 3: 0, 4: 0, 5: 0") is None


@pytest.mark.parametrize("reply", ["Ranking: 1 > 2 > 3 > 4", "Ranking: 1 > 1 > 2 > 3 > 4", "1 > 2 > 3 > 4 > 5 > 6"])
def test_a_ranking_names_each_rating_once(reply):
    assert parse("pairrank", reply) is None


@given(st.integers(2, 11), st.integers(1, 30), st.floats(0, 3), st.integers(0, 999))
def test_pairrank_agrees_with_a_general_optimiser(size, count, noise, seed):
    noisy = np.arange(size) + noise * np.random.default_rng(seed).normal(size=(count, size))
    rankings = [tuple(ranking) for ranking in noisy.argsort(axis=1)]
    wins = np.zeros((size, size))
    for i, j in permutations(range(size), 2):
        wins[i, j] = count / 60 + sum(ranking.index(i) < ranking.index(j) for ranking in rankings)
    fit = minimize(lambda s: -(wins * log_expit(s[:, None] - s)).sum() / count, np.zeros(size), tol=1e-9)
    once, repeated = method("pairrank", (1, size)).combine([rankings, rankings * 7])
    assert once == pytest.approx(softmax(fit.x), abs=1e-4)
    assert repeated == pytest.approx(once)


def test_cells_are_resampled_until_they_have_a_panel_for_five_rounds_at_most():
    class Scripted(Mock):
        def sample(self, prompts, sampling):
            valid = {"good": 4, "poor": 1, "mute": 0}
            return [
                ["Rating: 2"] * valid[p.messages] + ["No."] * (sampling.replies - valid[p.messages]) for p in prompts
            ]

    questions = [Question("1", "d", None, kind, 3, Answers(Scale(1, 5))) for kind in ("good", "poor", "mute")]
    estimates = method("sampled", samples=4).on(Scripted()).predict(questions)
    assert [(one.valid, one.asked, one.values[1]) for one in estimates] == [(4, 4, 4), (3, 12, 3), (0, 20, 0)]
