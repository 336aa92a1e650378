"""The manual's links resolve, and the commands and options that it names exist."""

import re
from pathlib import Path
from urllib.parse import unquote

import pytest
from typer.main import get_command

from cogbench.cli import app

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("*/*.md"), *ROOT.glob("tests/inputs/*/*.md")])
PAGES = [page for page in PAGES if not page.relative_to(ROOT).parts[0].startswith(".")]
COMMANDS = get_command(app).commands
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
OPTION = re.compile(r"(?<![\w-])--[a-z][\w-]*")

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


def code(page):
    """Each line of the shell blocks, and each span of inline code."""
    for language, block in FENCED.findall(page.read_text(encoding="utf-8")):
        if language == "sh":
            yield from (line.partition(" #")[0] for line in block.replace("\\\n", " ").splitlines())
    yield from (" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page)))


def options_of(command):
    return {"--help", *(name for one in command.params for name in (*one.opts, *one.secondary_opts))}


def unknown_commands(page):
    """Prose leaves the program's name out where an option follows, as in `publish --replace`."""
    call = re.compile(rf"(?:(?:^|\s)cogbench ([a-z][\w-]*)|^({'|'.join(COMMANDS)})(?= --))(.*?)(?=&&| \| |$)")
    for line in code(page):
        for named, bare, arguments in call.findall(line):
            if (name := named or bare) not in COMMANDS:
                yield name
            else:
                known = options_of(COMMANDS[name])
                yield from (f"{name} {option}" for option in OPTION.findall(arguments) if option not in known)


@every_page
def test_links_resolve(page):
    assert not list(broken_links(page))


@every_page
def test_commands_and_their_options_exist(page):
    assert not list(unknown_commands(page))


@every_page
def test_options_named_alone_exist(page):
    lm_evals = {
        *("--apply_chat_template", "--batch_size", "--cache_requests", "--device", "--gen_kwargs", "--include_path"),
        *("--log_samples", "--model", "--model_args", "--num_fewshot", "--output_path", "--samples", "--seed"),
        *("--system_instruction", "--tasks", "--use_cache"),
    }
    named = {option for line in code(page) if line.startswith("--") for option in OPTION.findall(line)}
    assert not named - lm_evals.union(*map(options_of, COMMANDS.values()))


def test_every_command_is_listed():
    listed = " ".join(code(ROOT / "docs/commands.md"))
    assert not [name for name in COMMANDS if f"cogbench {name}" not in listed]


def test_the_modules_on_the_architecture_page_exist():
    modules = [span for span in code(ROOT / "docs/architecture.md") if re.fullmatch(r"[\w/]+\.py", span)]
    assert modules
    assert not [module for module in modules if not any((ROOT / "cogbench").rglob(module))]


def test_the_checks_find_faults(tmp_path):
    (page := tmp_path / "page.md").write_text(
        "# A `good` heading\n[a](#a-good-heading) [b](#bad) [c](gone.md) [d](https://example.org)\n"
        "`cogbench scour` `publish --force` `cogbench score TASK --json`\n"
        "```sh\ncogbench report TASK \\\n  --out page.html && pytest --lf\n```\n"
    )
    assert list(broken_links(page)) == ["#bad", "gone.md"]
    assert list(unknown_commands(page)) == ["report --out", "scour", "publish --force"]
