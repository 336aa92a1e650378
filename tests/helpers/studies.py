"""Small studies for tests, in memory and on disk."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from http.server import ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryFile
from threading import Thread

import numpy as np
import pandas as pd
import requests
import yaml

from cogbench import Predictions, Survey, load_task
from cogbench.survey import Dimension, Scale

ROOT = Path(__file__).parents[2]
FROZEN = ROOT / "tests/frozen"
CLASS_LINE = "class: !function cogbench.harness.AppraisalTask\n"
CSV = """id,rater,text,suddenness,effort
007,a,"The bus left, without me.",5,2
007,b,"The bus left, without me.",4,
008,a,NA,1,1
008,b,NA,2,3
008,c,NA,1,2
"""
TWELVE = "id,rater,text,suddenness,effort\n" + "".join(f"{i},a,Text {i},1,2\n" for i in range(12))
KEYS = {
    "ratings": {"file": "ratings.csv"},
    "columns": {"id": "id", "text": "text", "rater": "rater"},
    "scale": {"min": 1, "max": 5},
    "dimensions": ["suddenness", "effort"],
}


def write_study(folder, csv=CSV, name="study", **keys):
    if csv is not None:
        (folder / "ratings.csv").write_bytes(csv if isinstance(csv, bytes) else csv.encode())
    path = folder / f"{name}.yaml"
    path.write_text(f"task: {name}\n{CLASS_LINE}" + yaml.safe_dump(KEYS | keys, sort_keys=False), encoding="utf-8")
    return path


def study(folder, csv=CSV, **keys):
    return load_task(write_study(folder, csv, **keys))


def survey_of(panels, points):
    """One dimension, and a situation for each list of points."""
    responses = pd.DataFrame(
        [(situation, str(rater)) for situation, panel in enumerate(panels) for rater in range(len(panel))],
        columns=["situation", "rater"],
    )
    return Survey(
        Scale(1, points),
        (Dimension("d", "It was so.", "no", "yes"),),
        pd.DataFrame({"text": "text"}, index=pd.Index([str(i) for i in range(len(panels))], name="item_id")),
        responses,
        pd.DataFrame(index=responses.index),
        np.concatenate(panels).astype(np.int8)[:, None],
    )


def predictions_for(survey, values, per_rater=False, **fields):
    situations = survey.responses["situation"] if per_rater else range(len(survey.situations))
    rows = pd.DataFrame({"item_id": [str(i) for i in situations], "dimension": "d"})
    if per_rater:
        rows["rater"] = survey.responses["rater"]
    return Predictions(survey.scale, rows, np.array(values, dtype=float), **fields)


def lm_eval(*arguments, cwd, python=sys.executable):
    """The real command."""
    command = [python, "-m", "lm_eval", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


@contextmanager
def loopback(handler):
    handler.log_message = lambda *_: None
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running_server(command, port, health="/health", environment=None):
    """Start a real server, and yield its address once it answers."""
    address = f"http://127.0.0.1:{port}"
    with TemporaryFile("w+") as log:
        process = subprocess.Popen([*map(str, command)], stdout=log, stderr=subprocess.STDOUT, env=environment)
        try:
            for _ in range(1500):
                assert process.poll() is None, log.seek(0) or log.read()
                with suppress(requests.RequestException):
                    if requests.get(address + health, timeout=5).ok:
                        break
                time.sleep(0.2)
            yield address
        finally:
            process.terminate()
            process.wait()


def yes_no_study(folder, answers, name="study", emotions=("joy", "fear"), **keys):
    """A column per annotator. `answers` has the shape (texts, 2 dimensions, annotators), with -1 for no answer."""
    raters = [f"a{number + 1}" for number in range(answers.shape[2])]
    columns = [f"{dimension}_{rater}" for dimension in ("pleasantness", "certainty") for rater in raters]
    table = pd.DataFrame(answers.reshape(len(answers), -1), columns=columns).replace(-1, "")
    table["id"], table["emotion"] = table.index, np.resize(emotions, len(table))
    table["text"] = [f"{'Yes good' if row[0, 0] == 1 else 'No bad'} {i}" for i, row in enumerate(answers)]
    table.to_csv(folder / f"{name}.csv", index=False)
    keys = {
        "extends": "cogapp_enisear",
        "ratings": {"file": f"{name}.csv"},
        "columns": {"id": "id", "text": "text", "raters": raters, "fields": ["emotion"]},
        "scale": {"min": 0, "max": 1, "labels": ["No", "Yes"], "answer_in_words": True},
        "dimensions": ["pleasantness", "certainty"],
    } | keys
    keys["dimensions"] = {name: {"statement": f"had {name}."} for name in keys["dimensions"]}
    return load_task(write_study(folder, None, name, **keys))


def simulated(situations, dimensions, seed, systems=1, per_rater=False):
    """Five raters a situation, and systems that each miss a situation's true level by one amount in all dimensions."""
    random = np.random.RandomState(seed)  # Its stream is frozen, and a stored calibrator was fitted on it.
    level = random.uniform(0, 4, (situations, 1, dimensions))
    points = (level + random.normal(size=(situations, 5, dimensions))).round().clip(0, 4).astype(np.int8)
    survey = survey_of(points[..., 0], 5)
    survey.situations["text"] = [f"text {i}" for i in range(situations)]
    named = tuple(Dimension(f"d{i}", "It was so.", "no", "yes") for i in range(dimensions))
    survey = replace(survey, dimensions=named, points=points.reshape(-1, dimensions))
    keys = {"item_id": survey.situations.index, **({"rater": list("01234")} if per_rater else {})}
    rows = pd.MultiIndex.from_product([*keys.values(), survey.dimension_names], names=[*keys, "dimension"])
    guesses = (level + random.normal(0, 0.6, (systems, situations, 1, 1))).repeat(5 if per_rater else 1, axis=2)
    weights = np.exp(-((guesses.reshape(systems, -1, 1) - np.arange(5)) ** 2) / 2)
    return survey, [Predictions(survey.scale, rows.to_frame(index=False), one / one.sum(1)[:, None]) for one in weights]


def twelve_situations():
    """Enough to calibrate on, with the columns of `CSV`."""
    ratings = iter(np.random.default_rng(0).integers(1, 6, (24, 2)))
    rows = ("s{0},{1},Story {0}.,{2},{3}\n".format(i, rater, *next(ratings)) for i in range(12) for rater in "ab")
    return "id,rater,text,suddenness,effort\n" + "".join(rows)


def noisy_run(task, per_rater=False, seed=0):
    """Random predictions that are tied to the task, as a model's are."""
    survey, rows = task.survey, task.baseline("uniform").rows
    if per_rater:
        raters = survey.responses.assign(item_id=survey.situations.index[survey.responses["situation"]])
        rows = rows.merge(raters[["item_id", "rater"]])
    values = np.random.default_rng(seed).dirichlet(np.ones(survey.scale.size), len(rows))
    if not survey.offered.all():
        values *= survey.offered[rows["dimension"].map(survey.dimension_names.index)]
        values /= values.sum(axis=1, keepdims=True)
    return Predictions(survey.scale, rows, values).tied_to(survey)


AGREEMENT = ["Strongly disagree", "Disagree", "Rather disagree", "Neither", "Rather agree", "Agree", "Strongly agree"]
EMOTIONS = ["sad", "sadness", "shame", "joy"]
KINDS = {
    "sudden": {"statement": "It was sudden."},
    "emotion": {"statement": "Which emotion?", "choices": EMOTIONS},
    "intensity": {"statement": "How intense?", "scale": {"min": 0, "max": 100, "bins": 5}},
    "fair": {"statement": "It was fair."},
    "blame": {"statement": "Is someone to blame?", "scale": "yes/no"},
}


def mixed_table(situations=12, raters=4, seed=0):
    """Answers to `KINDS`. Raters tend to agree, and a tenth of the answers are missing."""
    random = np.random.default_rng(seed)
    table = pd.MultiIndex.from_product([range(situations), range(raters)], names=["id", "rater"]).to_frame(index=False)
    table["text"], table["age"] = [f"Story {i}." for i in table["id"]], 20 + table["rater"]
    answers = [AGREEMENT, EMOTIONS, range(101), AGREEMENT, ["No", "Yes"]]
    for name, options in zip(KINDS, answers, strict=True):
        level = (random.random(situations).repeat(raters) + random.normal(0, 0.15, len(table))).clip(0, 0.999)
        table[name] = np.array(options, dtype=str)[(level * len(options)).astype(int)]
        table.loc[random.random(len(table)) < 0.1, name] = ""
    return table


def mixed_study(folder, table=None, dimensions=KINDS, **keys):
    """Every kind of question. `dimensions` may be a list of names in `KINDS`."""
    table = mixed_table() if table is None else table
    dimensions = dimensions if isinstance(dimensions, dict) else {name: KINDS[name] for name in dimensions}
    keys = {"scale": {"min": 1, "max": 7, "labels": AGREEMENT}, "dimensions": dimensions} | keys
    return study(folder, table.to_csv(index=False), **keys)
