"""Makes lm-eval find cogbench's tasks, for which it has no plug-in mechanism yet.

This file is installed as the top-level module `_cogbench_startup`, which startup.pth imports at every start of
the interpreter. So it imports nothing, and does nothing until a program imports lm-eval.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any


class _Finder:
    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if name not in ("lm_eval.tasks.manager", "lm_eval.api.model"):
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            execute = spec.loader.exec_module

            def execute_and_extend(module: "Any") -> None:
                execute(module)
                if module.__name__ == name:
                    _extend(module)

            spec.loader.exec_module = execute_and_extend
        return spec


def _extend(module: "Any") -> None:
    try:
        from cogbench.harness import discovery

        if module.__name__ == "lm_eval.api.model":
            discovery.watch_models(module.LM)
        else:
            discovery.include_builtin_tasks(module.TaskManager)
            discovery.register_encoder()
    except Exception as error:  # lm-eval must go on working, whatever is wrong with cogbench.
        print(f"cogbench could not add its tasks to lm-eval: {error!r}", file=sys.stderr)


sys.meta_path.insert(0, _Finder())
