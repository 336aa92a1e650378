"""The whole `lm_eval` command on a cogbench task, and on an ordinary task with the same prompts."""

import json
import shlex
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import stock
from lm_eval.utils import simple_parse_args_string
from scipy.special import softmax
from transformers import AutoTokenizer

from cogbench import load_task

# The fastest for stock `loglikelihood` on a CPU, in the `hf` section.
BATCH_SIZE = 4
ORDINARY_TASK = {
    "task": "ordinary",
    "dataset_path": "json",
    "dataset_kwargs": {"data_files": "prompts.json", "cache_dir": "datasets"},
    "test_split": "train",
    "output_type": "multiple_choice",
    "doc_to_text": "text",
    "doc_to_choice": list("12345"),
    "doc_to_target": 0,
    "metric_list": [{"metric": "acc"}],
}


def table(model_args: str, situations: int) -> list[str]:
    task = load_task("cogapp_envent")
    tokenizer = AutoTokenizer.from_pretrained(simple_parse_args_string(model_args)["pretrained"])
    chats = [prompt["messages"] for prompt in task.prompts(situations)]
    texts = tokenizer.apply_chat_template(chats, tokenize=False, add_generation_prompt=True)
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "prompts.json").write_text(json.dumps([{"text": f"{text}Rating:"} for text in texts]))
        (folder / "ordinary.yaml").write_text(json.dumps(ORDINARY_TASK))

        def seconds(arguments: str) -> float:
            start, command = time.perf_counter(), f"lm_eval --model hf --device cpu --model_args {model_args}"
            subprocess.run(shlex.split(f"{command} {arguments}"), cwd=folder, check=True, capture_output=True)
            return time.perf_counter() - start

        ours = seconds(f"--tasks {task.name} --limit {situations} --output_path ours")
        theirs = seconds(f"--tasks ordinary.yaml --batch_size {BATCH_SIZE} --log_samples --output_path stock")
        (samples,) = folder.glob("stock/*/samples_*.jsonl")
        answers = [json.loads(line)["filtered_resps"] for line in samples.read_text().splitlines()]
        expected = softmax(np.array(answers)[..., 0].astype(float), axis=1)
        gap = abs(task.read_predictions(folder / "ours").values - expected).max()
    row = stock.row(f"{task.name}, exact", len(texts), f"`multiple_choice`, batch {BATCH_SIZE}", theirs, ours)
    return [*stock.HEADER, row, f"\nThe probabilities agree with stock to {gap:.0e}."]
