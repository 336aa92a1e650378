"""What the user told `new-task`."""

from dataclasses import dataclass

from cogbench.drafting.layout import Keys


@dataclass(frozen=True)
class Given:
    """What the user said, in a task file's keys. `choices` names the dimensions whose options have no order."""

    tables: dict[str, Keys]
    columns: Keys
    dimensions: list[str]
    scale: Keys | None
    choices: list[str]
    missing: list[str]
    keep: Keys

    @property
    def is_whole(self) -> bool:
        """Whether this makes a task without any guess."""
        return bool({"id", "text"} <= self.columns.keys() and self.dimensions and self.scale and not self.choices)
