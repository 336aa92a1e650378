"""Commands over many tasks: listing them, and fetching their data."""

from collections.abc import Iterator
from pathlib import Path

from cogbench.spec.loading import example_tasks, find_task, group_members, load_spec
from cogbench.spec.yaml_files import builtin_files


def catalogue() -> list[dict[str, str]]:
    entries = []
    for name, path in builtin_files().items():
        if members := group_members(path):
            entries.append({"task": name, "method": "group", "description": f"Group: {', '.join(members)}."})
        else:
            spec = load_spec(path)
            entries.append({"task": name, "method": spec.method, "description": spec.description})
    return entries


def fetch_tables(names: list[str] | None, folder: Path | None, replace: bool) -> Iterator[str]:
    """Yield where each remote table now lies."""
    from cogbench.annotation.emotions import pinned_corpora
    from cogbench.finetune.recipe import load_recipe
    from cogbench.tables.download import check_fetch, data_folder, fetch
    from cogbench.tables.reading import load_dataset

    paths = [find_task(name) for name in names or builtin_files()]
    paths = [member for path in paths for member in [*map(find_task, group_members(path))] or [path]]
    specs = [spec for own in map(load_spec, paths) for spec in (own, *example_tasks(own).values())]
    tables = {(table.url, table.file, table.dataset): table for spec in specs for table in spec.tables}
    for_training = [] if names else [load_recipe("cade_lsm").data.validation, *pinned_corpora()]
    wanted = [table for table in (*tables.values(), *for_training) if table]
    check_fetch(wanted, folder or data_folder(), replace=replace)
    for table in wanted:
        if table.url:
            yield str(fetch(table, folder or data_folder()))
        elif table.dataset:
            load_dataset(table)
            yield f"{table.dataset}, in the Hugging Face cache"
