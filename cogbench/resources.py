"""Where the built-in tasks and templates lie."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel holds the two folders inside the package; a checkout holds them beside it.
_ROOT = _PACKAGE if (_PACKAGE / "task_configs").is_dir() else _PACKAGE.parent

TASK_CONFIGS = _ROOT / "task_configs"
PROMPTS = _ROOT / "prompts"
