"""Time and peak memory of reading a wide Qualtrics export, with start-up."""

import json
import shlex
from pathlib import Path
from tempfile import TemporaryDirectory

from commands import apart, timed

QUESTIONS = {
    "sudden": ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"],
    "fair": ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"],
    "intensity": [str(number) for number in range(101)],
    "blame": ["No", "Yes"],
    "emotion": ["Anger", "Fear", "Guilt", "Joy", "Pride"],
}
# (participants, situations, the share of the situations that each one sees)
SHAPES = [(200, 40, 1.0), (2_000, 400, 0.05), (2_000, 400, 1.0)]
NEW_TASK = "cogbench new-task study --data export.csv --texts texts.csv"
READ = "python -c " + shlex.quote("import cogbench; cogbench.load_task('study.yaml').survey.counts")


def write_export(folder: Path, participants: int, situations: int, share: float) -> None:
    """Loop & Merge with choice text. A twentieth of the participants fail the attention check."""
    import numpy as np
    import pandas as pd

    random = np.random.default_rng(0)
    columns = {"ResponseId": [f"R_{number}" for number in range(participants)], "Status": "IP Address"}
    columns |= {"Finished": "True", "attn1": random.choice(["Agree", "Disagree"], participants, p=[0.95, 0.05])}
    wordings = ["Response ID", "Response Type", "Finished", "Please choose Agree"]
    texts = {number: f"This is what happened in situation {number}." for number in range(1, situations + 1)}
    for number, text in texts.items():
        is_seen = random.random(participants) < share
        for name, answers in QUESTIONS.items():
            columns[f"{number}_{name}"] = np.where(is_seen, random.choice(answers, participants), "")
            wordings.append(f"{text} - What about {name}?")
    header = pd.DataFrame([wordings, [json.dumps({"ImportId": name}) for name in columns]], columns=list(columns))
    pd.concat([header, pd.DataFrame(columns)]).to_csv(folder / "export.csv", index=False)
    pd.Series(texts, name="text").to_csv(folder / "texts.csv", index_label="id")


def table() -> list[str]:
    lines = [
        "| participants x columns of answers | filled | file, MB | reading, s | peak MB | `new-task`, s | peak MB |",
        "|---|--:|--:|--:|--:|--:|--:|",
    ]
    for participants, situations, share in SHAPES:
        with TemporaryDirectory() as name:
            apart(write_export, folder := Path(name), participants, situations, share)
            size = (folder / "export.csv").stat().st_size / 1e6
            drafting, reading = timed(NEW_TASK, folder), timed(READ, folder)
        shape = f"{participants:,} x {situations * len(QUESTIONS):,}"
        lines.append(f"| {shape} | {share:.0%} | {size:.1f} | {reading} | {drafting} |")
    return lines
