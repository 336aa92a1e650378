"""The keys that say which rated examples a prompt shows."""

from typing import Literal

from cogbench.spec.keys import Words, YamlKeys

DEFAULT_EXAMPLES = 5
MAX_EXAMPLES = 500


class Examples(YamlKeys):
    """Where a prompt's examples come from, and how they are chosen."""

    task: str | None = None
    """A built-in task, or a YAML file relative to this one, whose ratings are shown. None of this task's texts is taken
    from it. The default is this task's other situations."""
    holdout: Words = []
    """More tasks whose texts are never shown."""
    choice: Literal["fixed", "similar"] = "fixed"
    """The same examples for every text, or those whose words are most like its own."""
    seed: int = 1234
    """Draws the fixed examples, and the rater of each example. Without this key, lm-eval's `--seed` does."""

    @property
    def tasks(self) -> list[str]:
        """The other tasks that are read."""
        return [*filter(None, [self.task]), *self.holdout]
