"""The private parts of lm-eval that cogbench uses: its stack frames, its attributes, and the methods that it wraps.

This module is imported whenever lm-eval is, so it imports nothing heavy.
"""

import inspect
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from functools import cache, wraps
from pathlib import Path
from typing import Any

from cogbench.errors import CogbenchError

Arguments = dict[str, Any]

_REMEMBERED = "cogbench_arguments"


@dataclass(frozen=True)
class Invocation:
    """What the user asked of lm-eval. It tells a task none of this, so it is read from the calling frames.

    Attributes:
        tasks: the selected tasks' names or configs, and `task_index` what each name stands for.
        results_folder: where the results file will be written.
        echoed: --model_args and --gen_kwargs themselves, which the command copies into its results file.
        task_metadata: each loaded task's `metadata`, into which it copies them too.
    """

    on_command_line: bool
    tasks: list[Any]
    task_index: dict[str, Any]
    model_args: Arguments
    results_folder: Path | None
    cache_prefix: str | None
    num_fewshot: int | None
    logs_samples: bool
    echoed: list[Arguments]
    task_metadata: list[Arguments]

    @classmethod
    def current(cls) -> "Invocation":
        from lm_eval.utils import simple_parse_args_string

        command, outer = _locals_of("lm_eval._cli.run", "_execute"), _locals_of("lm_eval.evaluator", "simple_evaluate")
        if command and outer and not {"evaluation_tracker", "gen_kwargs", "model_args", "use_cache"} <= outer.keys():
            raise CogbenchError("With this lm-eval, cogbench could not keep Predictions. Install lm_eval==0.4.13.")
        model_args, manager = outer.get("model_args") or {}, outer.get("task_manager")
        return cls(
            on_command_line=bool(command),
            tasks=list(outer.get("tasks") or []),
            task_index=manager.task_index if manager else {},
            model_args=simple_parse_args_string(model_args) if isinstance(model_args, str) else dict(model_args),
            results_folder=_results_folder(outer.get("evaluation_tracker")),
            cache_prefix=outer.get("use_cache"),
            num_fewshot=outer.get("num_fewshot"),
            logs_samples=bool(_locals_of("lm_eval.evaluator", "evaluate").get("log_samples")),
            echoed=[outer[name] for name in ("model_args", "gen_kwargs") if command and outer.get(name)],
            task_metadata=[task.config.metadata or {} for task in outer.get("loaded", {}).get("tasks", {}).values()],
        )

    def runs_only(self, task_class: str) -> bool:
        """Whether every selected task is of this class."""

        def is_of_class(task: Any) -> bool:
            if isinstance(task, str) and (entry := self.task_index.get(task)):
                return is_of_class(entry.cfg or list(entry.tags))
            if isinstance(task, list):
                return bool(task) and all(map(is_of_class, task))
            if not isinstance(task, dict):
                return False
            if "class" in task:
                return task_class in str(task["class"])
            return is_of_class(task.get("task")) if "group" in task or len(task) == 1 else False

        return is_of_class(self.tasks)


def _locals_of(module: str, function: str) -> dict[str, Any]:
    frame = inspect.currentframe()
    while frame and (frame.f_globals.get("__name__"), frame.f_code.co_name) != (module, function):
        frame = frame.f_back
    return frame.f_locals if frame else {}


def _results_folder(tracker: Any) -> Path | None:
    if not tracker or not tracker.output_path:
        return None
    output = Path(tracker.output_path)
    return (
        output.parent if output.suffix == ".json" else output / str(tracker.general_config_tracker.model_name_sanitized)
    )


def named_task_patterns() -> list[str]:
    """For `--tasks FILE` or `--tasks FOLDER` lm-eval forgets the file, so every word of the command is a candidate."""
    words = [part for argument in sys.argv[1:] for part in argument.rpartition("=")[2].split(",") if part]
    return [word if word.lower().endswith(".yaml") else f"{word}/*.yaml" for word in words]


def read_task_file(path: Path) -> dict[str, Any]:
    from lm_eval.tasks._yaml_loader import load_yaml

    return load_yaml(path)


def check_task_files_first(check: Callable[[Path], object]) -> None:
    """Call `check` on each YAML file before lm-eval loads it."""
    from lm_eval.tasks import _index, _yaml_loader

    load = _yaml_loader.load_yaml

    @wraps(load)
    def load_checked(path: str | Path, **options: Any) -> Any:
        check(Path(path))
        return load(path, **options)

    _yaml_loader.load_yaml = _index.load_yaml = load_checked


def find_yaml_in_any_case(manager_class: Any) -> None:
    """Let --include_path and --tasks FILE find a file whose name ends in .YAML."""
    from lm_eval.tasks._index import TaskIndex
    from lm_eval.tasks._yaml_loader import load_yaml

    files, match = TaskIndex._iter_yaml_files, manager_class.match_tasks

    def files_in_any_case(root: Path) -> list[Path]:
        # lm-eval's own folder is large, and has no such file.
        others = [] if root == Path(inspect.getfile(TaskIndex)).parent else root.glob("**/*.[Yy][Aa][Mm][Ll]")
        return [*files(root), *sorted(path for path in others if path.suffix != ".yaml")]

    def match_files_too(manager: Any, names: list[str]) -> list[Any]:
        named = [Path(name).absolute() for name in names if name.lower().endswith(".yaml") and Path(name).is_file()]
        return match(manager, names) or [load_yaml(path) for path in named]

    TaskIndex._iter_yaml_files, manager_class.match_tasks = staticmethod(files_in_any_case), match_files_too


def set_up_task(task: Any, config: Any, requests: list[Any]) -> None:
    """Give a Task what lm-eval's own constructor would, without loading a dataset."""
    from lm_eval.filters import build_filter_ensemble

    task._config, task._instances = config, requests
    task._filters = [build_filter_ensemble("none", [["take_first", None]])]


def always_include(manager_class: Any, folder: Path) -> None:
    """Add a folder of tasks to every TaskManager that includes lm-eval's own."""
    initialise = manager_class.__init__
    signature = inspect.signature(initialise)

    @wraps(initialise)
    def initialise_with_folder(manager: Any, *args: Any, **kwargs: Any) -> None:
        bound = signature.bind(manager, *args, **kwargs)
        given = bound.arguments.get("include_path")
        paths = list(given) if isinstance(given, list | tuple) else [given] if given else []
        if bound.arguments.get("include_defaults", True) and folder not in (Path(path).resolve() for path in paths):
            # First, so that a user's task of the same name wins.
            bound.arguments["include_path"] = [folder, *paths]
            # Reading lm-eval's own thousands of task files takes seconds.
            bound.arguments["include_defaults"] = bool(paths) or not _command_runs_only_tasks_in(folder)
        initialise(*bound.args, **bound.kwargs)
        manager.include_path = given

    manager_class.__init__ = initialise_with_folder


def _command_runs_only_tasks_in(folder: Path) -> bool:
    tasks = getattr(_locals_of("lm_eval._cli.run", "_execute").get("cfg"), "tasks", None) or []
    names = {name for task in ([tasks] if isinstance(tasks, str) else tasks) for name in str(task).split(",")}
    return bool(names) and names <= {path.stem for path in folder.rglob("*.yaml")}


def let_wandb_log_groups() -> None:
    """The logger for Weights & Biases takes a group without a mean for a task, and then logs no table or sample."""
    from lm_eval.loggers import WandbLogger

    post_init = WandbLogger.post_init

    @wraps(post_init)
    def post_init_with_groups(logger: Any, results: dict[str, Any]) -> None:
        post_init(logger, results)
        logger.group_names += [name for name, members in results.get("group_subtasks", {}).items() if members]

    WandbLogger.post_init = post_init_with_groups


def remember_arguments(lm_class: Any) -> None:
    """Keep every model's plain keyword arguments. API models drop those that they do not know, such as thinking."""

    def new(cls: type, *_: Any, **arguments: Any) -> Any:
        lm: Any = object.__new__(cls)
        plain = (str, int, float, dict, list)
        vars(lm)[_REMEMBERED] = {name: copy(value) for name, value in arguments.items() if isinstance(value, plain)}
        return lm

    lm_class.__new__ = new


def arguments_of(lm: Any) -> Arguments:
    return dict(vars(lm).get(_REMEMBERED, {}))


def add_default_arguments(lm_class: Any, defaults: Callable[[type, Arguments], Arguments]) -> None:
    """Let `defaults` add to the --model_args of a model that lm-eval builds."""
    create = lm_class.create_from_arg_obj.__func__

    @wraps(create)
    def create_with_defaults(cls: type, arg_dict: Arguments, additional_config: Arguments | None = None) -> Any:
        return create(cls, arg_dict | defaults(cls, (additional_config or {}) | arg_dict), additional_config)

    lm_class.create_from_arg_obj = classmethod(create_with_defaults)


@cache
def let_hf_load_vision_models() -> None:
    """`--model hf` loads with AutoModelForCausalLM, which refuses models that also see, such as Mistral 3."""
    import transformers
    from lm_eval.models.huggingface import HFLM

    choose = HFLM._get_backend

    @wraps(choose)
    def choose_for_vision_too(lm: Any, config: Any, **options: Any) -> None:
        choose(lm, config, **options)
        kind, is_causal = type(config), lm.AUTO_MODEL_CLASS is transformers.AutoModelForCausalLM
        is_refused = is_causal and kind not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
        if is_refused and kind in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
            lm.AUTO_MODEL_CLASS = transformers.AutoModelForImageTextToText

    HFLM._get_backend = choose_for_vision_too


@contextmanager
def attributes(lm: Any, **values: Any) -> Iterator[None]:
    """Change those of these attributes that the model has, for a while. It may have other tasks to run."""
    before = {name: getattr(lm, name) for name in values if hasattr(lm, name)}
    try:
        for name in before:
            setattr(lm, name, values[name])
        yield
    finally:
        for name, value in before.items():
            setattr(lm, name, value)


def scores_tokens(lm: Any) -> bool:
    return hasattr(lm, "_loglikelihood_tokens")


def token_logprobs(lm: Any, pairs: list[tuple[list[int], list[int]]]) -> list[float]:
    """`loglikelihood` of tokens. The key None keeps them out of --use_cache, which would not know the template."""
    return [logprob for logprob, _ in lm._loglikelihood_tokens([(None, *pair) for pair in pairs], disable_tqdm=True)]


def generates_its_own_way(lm: Any) -> bool:
    """Whether a subclass of HFLM does something around the model, as `--model steered` does."""
    from lm_eval.models.huggingface import HFLM

    return type(lm)._model_generate is not HFLM._model_generate


def with_model(lm: Any, model: Any) -> Any:
    """A copy of an HFLM around another transformers model."""
    changed = copy(lm)
    changed._model = model
    return changed


def parse_arguments(texts: list[str], option: str) -> Arguments:
    """The values of an option such as --model_args, as lm-eval's command reads them: JSON, or key=value pairs."""
    from lm_eval._cli.utils import key_val_to_dict, try_parse_json

    arguments: Arguments = {}
    for text in texts:
        try:
            arguments |= try_parse_json(text) if text.lstrip().startswith("{") else key_val_to_dict(text)
        except ValueError:  # Its message would show the text, which may hold a key.
            raise CogbenchError(f"{option} takes KEY=VALUE pairs with commas between them, or a JSON object.") from None
    return arguments


def concurrency(lm: Any) -> int:
    return lm._concurrent


def request_body(lm: Any, content: Any, parameters: Arguments) -> Arguments:
    """A request in an API model's own format, with these sampling parameters and no others.

    lm-eval would add stop sequences and a seed, and replace the temperature of any model with a 5 in its name.
    """
    from lm_eval.models.api_models import JsonChatStr

    message = lm.create_message([JsonChatStr(json.dumps(content)) if isinstance(content[0], dict) else content])
    body = lm._create_payload(message, generate=True, gen_kwargs=dict(parameters), eos=None)
    added = ("temperature", "seed", "stop", "stop_sequences", "max_tokens", "max_completion_tokens")
    return {name: value for name, value in body.items() if name not in added} | parameters
