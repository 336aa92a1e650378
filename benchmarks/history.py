"""What `calibrate --history` gains on EnVent and what it costs, also if every history is somebody else's."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from cogbench import Predictions, Survey, calibrate, load_task
from cogbench.analysis.history import personalised
from cogbench.scoring.summary import score
from cogbench.text_tables import figure

RUN = Path(__file__).parent.parent / "results/cogapp_envent/one_pass.parquet"
METRICS = ("cramer", "skill", "wasserstein", "profile_gain", "profile_gain_stderr")


def shuffled(survey: Survey) -> Survey:
    """The raters of each situation swap their names."""
    responses = survey.responses
    order = np.lexsort([np.random.default_rng(0).random(len(responses)), responses["situation"]])
    return replace(survey, responses=responses.assign(rater=responses["rater"].to_numpy()[order]))


def main() -> None:
    task, run = load_task("cogapp_envent"), Predictions.load(RUN)
    swapped = shuffled(task.survey)
    ways = {
        "calibrate": (task.survey, lambda: calibrate(task, run)),
        "calibrate --history": (task.survey, lambda: calibrate(task, run, history=True)),
        "with shuffled histories": (swapped, lambda: personalised(swapped, run, task.name)),
    }
    print(f"| one_pass | {' | '.join(METRICS)} | CPU seconds |\n|---|{'--:|' * (len(METRICS) + 1)}")
    for name, (survey, fit) in ways.items():
        start = time.process_time()
        fitted = fit()
        seconds, scores = time.process_time() - start, score(survey, fitted)
        print(f"| {name} | {' | '.join(figure(scores[metric]) for metric in METRICS)} | {seconds:.0f} |")


if __name__ == "__main__":
    main()
