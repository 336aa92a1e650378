"""One small made-up study, written as survey tools and public corpora export it."""

import csv
import json
import zipfile

import numpy as np
import pandas as pd

from cogbench import load_task

from helpers.studies import CLASS_LINE

TEXTS = {
    "1": "The bus left, without me.",
    "2": "A friend cooked dinner for me.",
    "3": "I lost my keys at the beach.",
}
QUESTIONS = {"sudden": "It was sudden.", "fair": "It was fair."}
LABELS = ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"]
AGES = {"ann": 31, "bob": 45, "cem": 27, "dee": 60}


def tidy(seed=0):
    """A row for each situation and rater, with ratings from 1 to 5."""
    table = pd.MultiIndex.from_product([TEXTS, AGES], names=["id", "rater"]).to_frame(index=False)
    table["text"] = table["id"].map(TEXTS)
    table[list(QUESTIONS)] = np.random.default_rng(seed).permutation(np.arange(24) % 5 + 1).reshape(12, 2)
    return table


def counts_of(table):
    """By situation and question, straight from the tidy table."""
    return {
        (story, name): [int((own[name] == rating).sum()) for rating in range(1, 6)]
        for story, own in table.groupby("text")
        for name in QUESTIONS
    }


def counts_in(task):
    survey = task.survey
    return {
        (text, name): survey.counts[row, column].tolist()
        for row, text in enumerate(survey.situations["text"])
        for column, name in enumerate(survey.dimension_names)
    }


def task_of(folder, keys):
    """`keys` is YAML, as a user types it."""
    defaults = {"scale": "{min: 1, max: 5}", "dimensions": "[sudden, fair]"}
    lines = [f"{key}: {value}" for key, value in defaults.items() if f"\n{key}:" not in f"\n{keys}"]
    (folder / "t.yaml").write_text(f"task: t\n{CLASS_LINE}{keys}\n" + "\n".join(lines), encoding="utf-8")
    return load_task(folder / "t.yaml")


def write_texts(folder):
    pd.DataFrame(TEXTS.items(), columns=["id", "text"]).to_csv(folder / "texts.csv", index=False)


def wide(table, pattern="{id}_{question}"):
    spread = table.pivot(index="rater", columns="id", values=list(QUESTIONS)).sort_index(axis=1, level="id")
    spread.columns = [pattern.format(id=story, question=name) for name, story in spread.columns]
    return spread.reset_index()


def write_qualtrics(path, table):
    """Loop & Merge with choice text, a page timer, a comment, a preview, a failed check and an unfinished response."""
    answers = wide(table.replace({name: dict(enumerate(LABELS, 1)) for name in QUESTIONS}))
    frame = answers.rename(columns={"rater": "ResponseId"}).assign(Status="IP Address", Finished="True", Q9="Agree")
    slips = [{"Status": "Survey Preview"}, {"Finished": "False"}, {"Q9": "Disagree"}]
    frame = pd.concat([frame, *(frame.head(1).assign(ResponseId=f"R_{i}", **one) for i, one in enumerate(slips))])
    frame["comment"] = [f"This was the best study that I took on day {day}." for day in range(len(frame))]
    frame["id"], frame["1_fair_DO"] = np.arange(len(frame)) + 1, "1|3|2"
    wordings = {"ResponseId": "Response ID", "Status": "Response Type", "Finished": "Finished"}
    wordings["Q9"] = "To show that you are paying attention, choose Agree."
    for story, text in TEXTS.items():
        frame[f"{story}_time_Page Submit"] = np.arange(len(frame)) * 1.5 + 3
        wordings |= {f"{story}_{name}": f"{text} - {one}" for name, one in QUESTIONS.items()}
    header = [[wordings.get(name, "Timing") for name in frame], [json.dumps({"ImportId": name}) for name in frame]]
    pd.concat([pd.DataFrame(header, columns=frame.columns), frame]).to_csv(path, index=False)


def trials(table):
    """By participant, as jsPsych 7 records them. The last one fails the check. A Likert answer counts from 0."""
    sessions = {}
    for rater, own in [*table.groupby("rater"), ("eve", table[table["rater"] == "ann"])]:
        session = [
            {"trial_type": "instructions", "view_history": [{"page_index": 0}]},
            {"trial_type": "html-keyboard-response", "stimulus": "Press any key.", "response": " "},
            {"trial_type": "survey-text", "response": {"age": str(AGES.get(rater, 50))}},
            {"trial_type": "survey-multi-choice", "response": {"attention_check": "Red" if rater == "eve" else "Blue"}},
        ]
        for row in own.itertuples():
            response = {"sudden": row.sudden - 1, "fair": row.fair - 1}
            session.append({"trial_type": "survey-likert", "story": row.id, "text": row.text, "response": response})
        sessions[rater] = [trial | {"rt": 900, "trial_index": index} for index, trial in enumerate(session)]
    return sessions


def write_trials(path, session):
    names = list(dict.fromkeys(name for trial in session for name in trial))
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerow(names)
        for trial in session:
            values = (trial.get(name, "") for name in names)
            writer.writerow([json.dumps(one) if isinstance(one, dict | list) else one for one in values])


def one_session(table):
    return [trial | {"subject": rater} for rater, session in trials(table).items() for trial in session]


def write_sessions(folder, table):
    folder.mkdir()
    for rater, session in trials(table).items():
        write_trials(folder / f"{rater}.csv", session)


def by_text(table, form):
    """An object for each situation, with `form(its rows)` in it."""
    return [{"id": story, "text": TEXTS[story], **form(own)} for story, own in table.groupby("id")]


def as_objects(own):
    return {"annotations": own[["rater", *QUESTIONS]].to_dict("records")}


def as_lists(own):
    return {"annotators": own["rater"].tolist(), **{name: own[name].tolist() for name in QUESTIONS}}


def as_mappings(own):
    return own.set_index("rater")[list(QUESTIONS)].to_dict()


def as_strings(own):
    return {name: ";".join(map(str, values)) for name, values in as_lists(own).items()}


def as_keyed(own):
    return {"ratings": own.set_index("rater")[list(QUESTIONS)].to_dict("index")}


def keyed(objects):
    return {one["id"]: {name: value for name, value in one.items() if name != "id"} for one in objects}


def write_json(path, value):
    path.write_text(json.dumps(value, indent=1), encoding="utf-8")


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def write_labelled(path, frame, labels, **options):
    import pyreadstat

    write = pyreadstat.write_dta if path.suffix == ".dta" else pyreadstat.write_sav
    write(frame, str(path), variable_value_labels=labels, **options)


def write_coded(path, table):
    """Wide, with the arbitrary codes that Qualtrics gives to options that were edited."""
    codes = {1: 18, 2: 21, 3: 19, 4: 4, 5: 1}
    frame = wide(table.replace(dict.fromkeys(QUESTIONS, codes)), "{question}_{id}")
    labels = {codes[rating]: label for rating, label in enumerate(LABELS, 1)}
    write_labelled(path, frame, dict.fromkeys(frame.columns[1:], labels))


TIDY_COLUMNS = "columns: {id: id, text: text, rater: rater}"
WITH_TEXTS = "texts: {file: texts.csv}\n"
IN_WORDS = f"scale: {{min: 1, max: 5, labels: {LABELS}}}\n"
JSPSYCH_KEYS = """
keep_raters: {response.attention_check: Blue}
recode: {0: 1, 1: 2, 2: 3, 3: 4, 4: 5}
dimensions: {sudden: {column: response.sudden}, fair: {column: response.fair}}
"""
# By file name: how to write the tidy table so, the other keys of `ratings`, and the task's other keys.
LAYOUTS = {
    "qualtrics.csv": (
        write_qualtrics,
        'wide: "{id}_{question}"',
        f"{WITH_TEXTS}{IN_WORDS}columns: {{id: id, text: text}}\nkeep: {{Finished: true, Q9: Agree}}",
    ),
    "wide.xlsx": (
        lambda path, table: wide(table, "{question} ({id})").to_excel(path, index=False),
        'wide: "{question} ({id})"',
        WITH_TEXTS + TIDY_COLUMNS,
    ),
    "coded.sav": (write_coded, 'wide: "{question}_{id}"', WITH_TEXTS + IN_WORDS + TIDY_COLUMNS),
    "coded.dta": (write_coded, 'wide: "{question}_{id}"', WITH_TEXTS + IN_WORDS + TIDY_COLUMNS),
    "jspsych.csv": (
        lambda path, table: write_trials(path, one_session(table)),
        "",
        "columns: {id: story, text: text, rater: subject}" + JSPSYCH_KEYS,
    ),
    "jspsych.json": (
        lambda path, table: write_json(path, one_session(table)),
        "",
        "columns: {id: story, text: text, rater: subject}" + JSPSYCH_KEYS,
    ),
    "sessions/*.csv": (
        lambda path, table: write_sessions(path.parent, table),
        "",
        "columns: {id: story, text: text, rater: (file)}" + JSPSYCH_KEYS,
    ),
    "nested.json": (
        lambda path, table: write_json(path, {"version": 2, "data": by_text(table, as_objects)}),
        "records: data.annotations",
        TIDY_COLUMNS,
    ),
    "keyed_twice.json": (
        lambda path, table: write_json(path, keyed(by_text(table, as_keyed))),
        'records: "{id}.ratings.{rater}"',
        TIDY_COLUMNS,
    ),
    "lists.jsonl": (
        lambda path, table: path.write_text("\n".join(map(json.dumps, by_text(table, as_lists)))),
        "explode: [annotators, sudden, fair]",
        "columns: {id: id, text: text, rater: annotators}",
    ),
    "lists.csv": (
        lambda path, table: pd.DataFrame(by_text(table, as_lists)).to_csv(path, index=False),
        "explode: [annotators, sudden, fair]",
        "columns: {id: id, text: text, rater: annotators}",
    ),
    "mappings.json": (
        lambda path, table: write_json(path, by_text(table, as_mappings)),
        "explode: [sudden, fair]",
        "columns: {id: id, text: text, rater: (key)}",
    ),
    "strings.json": (
        lambda path, table: write_json(path, keyed(by_text(table, as_strings))),
        'records: {id}, explode: [annotators, sudden, fair], separator: ";"',
        "columns: {id: id, text: text, rater: annotators}",
    ),
    "objects.parquet": (
        lambda path, table: pd.DataFrame(by_text(table, as_objects)).to_parquet(path),
        "explode: annotations",
        "columns: {id: id, text: text, rater: annotations.rater}\n"
        "dimensions: {sudden: {column: annotations.sudden}, fair: {column: annotations.fair}}",
    ),
    "pandas.json": (lambda path, table: table.to_json(path), "explode: [id, rater, text, sudden, fair]", TIDY_COLUMNS),
    "download.zip": (
        lambda path, table: write_zip(path, {"README.md": "", "__MACOSX/._a.csv": "", "a.csv": table.to_csv()}),
        "",
        TIDY_COLUMNS,
    ),
}


def write_layout(folder, name, table):
    write, own_keys, keys = LAYOUTS[name]
    write(folder / name, table)
    write_texts(folder)
    return task_of(folder, f'ratings: {{file: "{name}", {own_keys}}}\n{keys}')
