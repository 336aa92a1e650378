"""Every table is set by pdfLaTeX within an article's page."""

import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cogbench
from cogbench.rendering.latex import text
from cogbench.rendering.result_table import ResultTable

from helpers.studies import KINDS, mixed_study, mixed_table, noisy_run

NAMES = [
    "a",
    "Meta-Llama-3.1-405B-Instruct-FP8-dynamic+appraisal_lora_rank64_epoch12 (temperature=0.7, top_p=0.95)",
    "W" * 120,
    "Müller's naïve Łódź modèle, ß, λ≤β, Модель, 模型 🙂",
    r"[1] *$a_b$ 100% #1 & {x} ~^ \input{x} <b>|--\\",
]
PRINTABLE = "".join(map(chr, range(33, 127))) + "".join(text._COMMANDS) + "àéîõüāăżåőčạçÅÉ\0\x7f\u200b\u0301"


def latex(rows, columns, **keys):
    return ResultTable("t", "T", pd.DataFrame(rows, columns=columns), **keys).latex()


def bold(source):
    return re.findall(r"\\textbf\{(.*?)\}", source)


def hard_study(folder, **keys):
    """A scale with 21 dimensions, choices and yes or no, with long names, and a text that is longer than a page."""
    table = mixed_table(6)
    table["text"] = table["id"].map(dict(enumerate(["word " * 700, "x" * 150, "长" * 20, PRINTABLE[:150], *NAMES[3:]])))
    kinds = {name: KINDS[name] for name in ("fair", "emotion", "blame")}
    many = {f"dimension_{number}_größe" + "_of_the_event" * (number % 5): KINDS["fair"] for number in range(20)}
    table = table.assign(**dict.fromkeys(many, table["fair"]), ethnicity=[NAMES[1 + i % 3] for i in range(len(table))])
    table["rater"] = range(len(table))
    columns = {"id": "id", "text": "text", "rater": "rater", "profile": ["ethnicity"]}
    return mixed_study(folder, table, kinds | many, columns=columns, **keys)


def test_every_table_compiles_within_the_page(tmp_path, without_figures):
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not on the PATH")
    (other := tmp_path / "other").mkdir()
    small = {"table": mixed_table(4), "dimensions": ["fair"]}
    tasks = [
        hard_study(tmp_path, task_alias=NAMES[1]),
        mixed_study(other, name="plain", task_alias=NAMES[3], **small),
        mixed_study(other, name="turned", option_order="reversed", **small),
    ]
    runs = [
        replace(noisy_run(task, seed=seed), provenance={"task": task.name, "model": f"m{seed}", "method": "exact"})
        for task in tasks
        for seed in range(5)
    ]
    cogbench.report(tasks[0], runs[:5], tmp_path / "one.html", names=NAMES, export=tmp_path / "one", by="ethnicity")
    cogbench.report(tasks, runs, tmp_path / "several.html", names=NAMES, export=tmp_path / "several")
    sources = [path.read_text() for path in sorted(tmp_path.glob("*/*.tex"))]
    assert len(sources) > 30
    # Each letter fills a line, so a width that is too low shows.
    filled = [(letter * int(17 / text.width(letter)),) * 2 for letter in text.tidy(PRINTABLE).replace(" ", "")]
    sources.append(latex([(one + "i" * 3, *rest) for one, *rest in filled], ["a", "b"]))
    sources.append(latex([np.arange(30) - 1e4], [f"{name}{n}" for n in range(6) for name in NAMES]))

    preamble = r"\documentclass[11pt]{article}\usepackage{array, booktabs, longtable}\begin{document}"
    (tmp_path / "all.tex").write_text("\n".join([preamble, "\\clearpage\n".join(sources), r"\end{document}"]))
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    log = (tmp_path / "all.log").read_text(errors="replace")
    assert done.returncode == 0, log[-2000:]
    assert not re.findall(r"(?:Overfull|Float too large|Missing character).*", log)


def test_a_table_explains_itself():
    source = latex(
        [("a_b <c>", -0.5, 0.1, 9999, 0.25, 3), ("d", 0.25, 0.1, 9999, 0.5, 4)],
        ["system", "cramer", "cramer_stderr", "cramer_df", "skill", "failed_cells"],
    )
    assert r"System & Cram\'{e}r & Skill & Failed cells \\" in source
    assert r"a\_b $<$c$>$ & \textbf{$-$0.500}\,$\pm$\,0.196 & 0.250 & 3 \\" in source
    assert (
        r"\caption{T. Higher is better for Skill, and lower for the other scores. $\pm$ gives a 95\% confidence "
        "interval. Bold marks the best in each column.}"
    ) in source


def test_the_best_is_found_among_rivals_only():
    rows = [("a", "x", 0.1), ("a", "y", 0.9), ("b", "x", 0.2), ("b", "y", 0.8), ("c", "x", 0.1001), ("c", "z", 0.0)]
    assert bold(latex(rows, ["system", "dimension", "cramer"])) == ["0.100", "0.800", "0.100"]
    assert not bold(latex(rows, ["system", "dimension", "cramer"], ranked=False))
    rows = [("a", "prompted", 0.4), ("b", "fine-tuned", 0.2), ("c", "calibrated", 0.1), ("prior", "baseline", 0.3)]
    assert bold(latex(rows, ["system", "track", "cramer"])) == ["0.100"]
    rivals = [("d", "prompted", 0.5), ("e", "fine-tuned", 0.25)]
    assert bold(latex(rows + rivals, ["system", "track", "cramer"])) == ["0.200", "0.100"]
    assert bold(latex(rows[::3], ["system", "track", "cramer"])) == ["0.300"]
    assert bold(latex(rows[:3], ["system", "track", "cramer"])) == ["0.100"]


def test_reported_rows_are_printed_on_request():
    rows = [("ours", "prompted", 0.5, None), ("theirs", "prompted", 0.4, "A paper")]
    columns = ["system", "track", "wasserstein", "source"]
    assert not re.search("theirs|A paper", latex(rows, columns))
    assert re.search("(?s)Reported rows are from A paper.*theirs", latex(rows, columns, prints_reported=True))
    assert latex(rows[1:], columns).startswith("% This table has no rows")


@given(st.text(st.sampled_from("aW -_/.é长"), max_size=200).map(text.tidy), st.floats(5, 40))
def test_lines_fit_and_lose_nothing(words, room):
    lines = text.lines(words, room)
    assert "".join(lines) == words
    assert all(text.width(line.rstrip()) <= room + 1e-9 for line in lines)
