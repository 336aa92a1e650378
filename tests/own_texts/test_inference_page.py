"""The code of docs/inference.md, on a simulated study whose truth is known."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from helpers.studies import ROOT

DRAW, COMBINE = re.findall(r"```python\n(.*?)```", (ROOT / "docs/inference.md").read_text(encoding="utf-8"), re.DOTALL)


def test_the_intervals_cover_the_truth_where_the_predictions_alone_miss_it(tmp_path, monkeypatch):
    """People's mean is 3, and rises by 0.02 a year. The model is too high, and halves every difference."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")  # Compiling takes longer than all the work.
    covered, widths = [], []
    for seed in range(40):
        random, page = np.random.default_rng(seed), {}
        age = random.uniform(20, 60, 2000)
        people = 3 + 0.02 * (age - 40) + random.normal(0, 0.8, len(age))
        predicted = 3.4 + (people - 3) / 2 + random.normal(0, 0.2, len(age))
        predicted[::50] = np.nan
        pd.DataFrame({"text": "Hm.", "age": age, "effort_mean": predicted}).to_csv("rated.csv", index=False)
        Path("by_hand.csv").unlink(missing_ok=True)
        exec(DRAW, {})
        sheet = pd.read_csv("by_hand.csv")
        sheet.assign(effort=people[sheet["row"]]).to_csv("by_hand.csv", index=False)
        exec(COMBINE, page)
        (low, high), (least, most) = page["mean_interval"], page["slope_interval"]
        covered.append([low < 3 < high, least < 0.02 < most])
        widths.append(high - low)
        assert high < np.nanmean(predicted)
    with pytest.raises(FileExistsError):
        exec(DRAW, {})
    assert (np.mean(covered, axis=0) >= 0.85).all()
    assert np.mean(widths) < 0.7 * 2 * 1.96 * people.std() / 200**0.5, "narrower than from the sample alone"
