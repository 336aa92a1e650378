"""The shell commands that repeat a published run, as far as its record tells."""

import json
import re
import shlex
from functools import cache
from pathlib import Path
from typing import Any

from cogbench.finetune.recipe import builtin_recipes, load_recipe
from cogbench.provenance import Provenance, TrainedRecipe, last_part
from cogbench.publishing.bundles import builtin_task
from cogbench.publishing.changed_settings import settings_of
from cogbench.secrets import NOT_RECORDED
from cogbench.spec.examples import Examples
from cogbench.spec.schema import Settings

# A record names lm-eval's class, and the command line wants the name that it is registered under.
LOADERS = {
    "HFLM": "hf",
    "VLLM": "vllm",
    "SGLangLM": "sglang",
    "SteeredModel": "steered",
    "EncoderLM": "cogbench-encoder",
}
SERVERS = {
    "LocalCompletionsAPI": "local-completions",
    "LocalChatCompletion": "local-chat-completions",
    "OpenAICompletionsAPI": "openai-completions",
    "OpenAIChatCompletion": "openai-chat-completions",
    "AzureOpenaiChatCompletionsLM": "azure-openai-chat-completions",
    "AnthropicChat": "anthropic-chat",
}
# lm-eval reads such a text back as it is from `key=value`. Anything else is given as JSON.
_PLAIN_TEXT = re.compile(r"(?!(?:[\d._ej+-]+|0[box]\w+|true|false|none|nan|inf|infinity)$)[\w./@+:-]+", re.IGNORECASE)


class Repetition:
    """How to repeat one run.

    Attributes:
        commands: the lines to run, in order.
        gaps: a sentence on each thing that the record does not hold. A word in capitals stands for it in the commands.
    """

    def __init__(self, record: Provenance, name: str) -> None:
        self._record, self._task = record, str(record.task)
        self.commands: list[str] = []
        self.gaps: list[str] = []
        run = record.baseline or self._run_the_model(f"runs/{self._task}/{name}")
        if record.calibration is not None:
            run = self._calibrate(run, f"runs/{self._task}/{name}.parquet")
        self._add("cogbench", "score", self._task, *["--baseline"] * (run == record.baseline), run)
        if any(NOT_RECORDED in command for command in self.commands):
            self.gaps.append(f"Fill in what is {NOT_RECORDED}: it might have been private.")

    def _add(self, *words: str) -> None:
        self.commands.append(shlex.join(words))

    def _gap(self, word: str, meaning: str) -> str:
        self.gaps.append(f"{word} is {meaning}.")
        return word

    def _run_the_model(self, output: str) -> str:
        backend = self._record.backend or "model"
        kind = (LOADERS | SERVERS).get(backend) or self._gap("BACKEND", f"the name that lm-eval has for its {backend}")
        model_args = self._server_arguments() if backend in SERVERS else self._loader_arguments()
        words = ["lm_eval", "--tasks", self._task, "--model", kind, "--model_args", _as_argument(model_args)]
        if settings := self._settings():
            words += ["--gen_kwargs", _as_argument(settings)]
        if examples := self._record.examples:
            words += ["--num_fewshot", str(examples.count)]
            words += ["--seed", str(examples.seed)] * (examples.seed != Examples().seed)
        elif builtin_task(self._task).spec.num_fewshot:
            words += ["--num_fewshot", "0"]
        self._add(*words, "--output_path", output)
        return output

    def _server_arguments(self) -> dict[str, Any]:
        record = self._record
        arguments = {"model": record.model or NOT_RECORDED} | self._own_arguments()
        if "base_url" in arguments or str(record.backend).startswith(("Local", "Azure")):
            arguments["base_url"] = self._gap("URL", "the address of a server that runs this model")
        return arguments

    def _loader_arguments(self) -> dict[str, Any]:
        record = self._record
        arguments = {"pretrained": self._weights(), "revision": record.revision, "dtype": record.dtype}
        if record.model == "builtin" and record.method == "encoder":
            # Its weights ship in the package, which also names the commit of the encoder under them.
            del arguments["revision"]
        if record.adapter and record.backend == "HFLM" and record.adapter_revision:
            arguments |= {"peft": record.adapter, "revision": None}
            self.gaps.append("lm-eval cannot pin both a model and its adapter, so this takes the latest of each.")
        elif record.adapter:
            key = "lora_local_path" if record.backend == "VLLM" else "peft"
            trained = self._train(record.adapter)
            arguments[key] = trained or self._gap("ADAPTER", f"the folder of the adapter {record.adapter}")
        return {key: value for key, value in arguments.items() if value} | self._own_arguments()

    def _own_arguments(self) -> dict[str, Any]:
        record = self._record
        if record.model_args is not None:
            return record.model_args
        # Release 0.2.0 recorded only what the chat template was given.
        is_default = (record.chat_template_args or {}).items() <= {"enable_thinking": False}.items()
        return {} if is_default else {"chat_template_args": record.chat_template_args}

    def _weights(self) -> str:
        record = self._record
        if record.model and not record.local:
            return record.model
        trained = record.method == "encoder" and self._train(record.model or "model")
        return trained or self._gap("FOLDER", "the folder of the model, which only its publisher has")

    def _train(self, name: str) -> str | None:
        """The folder in which `cogbench train` makes the weights again, if it can."""
        checkpoint, folder = self._record.checkpoint, f"models/{name}"
        if not (checkpoint and checkpoint.recipe and (recipe := _recipe_arguments(checkpoint.recipe))):
            return None
        self._add("cogbench", "train", *recipe, "--output", folder)
        self.gaps.append("This trains the weights again. Another machine rounds differently, so the scores will move.")
        return folder

    def _settings(self) -> dict[str, Any]:
        stored = self._record.to_dict()
        changed = {name.partition(".")[0] for name in settings_of(self._record, builtin_task(self._task).spec)}
        return {name: stored[name] for name in Settings.model_fields if name in changed | {"seed"} and name in stored}

    def _calibrate(self, run: str, output: str) -> str:
        record = self._record
        options = ["--history"] if record.calibration and record.calibration.history else []
        fitted_on = record.calibration and record.calibration.fitted_on
        own_model = record.model and last_part(record.model)
        if fitted_on and (fitted_on.task not in (None, self._task) or fitted_on.model not in (None, own_model)):
            source = f"{fitted_on.model or 'a run'} on {fitted_on.task or self._task}"
            meaning = f"the file that `cogbench calibrate --save-calibrator` writes for {source}"
            options = ["--calibrator", self._gap("CALIBRATOR", meaning)]
        self._add("cogbench", "calibrate", self._task, run, *options, "--output", output)
        return output


def _as_argument(values: dict[str, Any]) -> str:
    """The value of --model_args or --gen_kwargs."""

    def is_plain(value: Any) -> bool:
        if isinstance(value, str):
            return bool(_PLAIN_TEXT.fullmatch(value))
        return isinstance(value, int | float) and value >= 0

    if all(map(is_plain, values.values())):
        return ",".join(f"{key}={value}" for key, value in values.items())
    return json.dumps(values, ensure_ascii=False)


def _recipe_arguments(trained: TrainedRecipe) -> list[str]:
    """The nearest built-in recipe with the same data, and a --set for each key that differs. Empty if there is none."""
    keys = trained.model_dump()
    changes = {
        name: {key: value for key, value in keys.items() if value != builtin[key]}
        for name, builtin in _recorded_recipes().items()
        if builtin["data"] == keys["data"] and bool(builtin["encoder"]) == bool(keys["encoder"])
    }
    # Of a base model in a folder, the record has only the last part of the path.
    is_public = all("/" in name for name in trained.encoder_names or [trained.language_model or ""])
    if not (changes and is_public):
        return []
    name = min(changes, key=lambda name: len(changes[name]))
    if changes[name] and any(isinstance(one, dict) for one in trained.encoder or []):
        changes[name]["encoder"] = trained.encoder  # Or a --set would replace the members' own keys too.
    return [name, *(word for key, value in changes[name].items() for word in ("--set", f"{key}={json.dumps(value)}"))]


@cache
def _recorded_recipes() -> dict[str, dict[str, Any]]:
    """Each built-in recipe, as the record of a model that it has trained would hold it."""
    recipes = {}
    for name, path in builtin_recipes().items():
        keys = load_recipe(str(path)).model_dump(mode="json")
        keys["data"]["task"] = Path(keys["data"]["task"]).stem
        recipes[name] = TrainedRecipe.model_validate(keys).model_dump()
    return recipes
