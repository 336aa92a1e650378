"""Installed as users install it, and used from another folder. The contributor's guide runs here, from the wheel."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from helpers.models import SMOL
from helpers.studies import ROOT

# lm-eval's own tasks are skipped, which saves indexing thousands of files.
FIND_TASKS = """
from lm_eval.tasks import TaskManager, manager
manager.__file__ = "nowhere/manager.py"
print(TaskManager().all_tasks, TaskManager(include_defaults=False).all_tasks)
"""
OWN_TASK = """task: own
dataset_path: json
dataset_kwargs: {data_files: {test: own.jsonl}}
test_split: test
output_type: multiple_choice
doc_to_text: question
doc_to_choice: choices
doc_to_target: answer
metric_list: [{metric: acc}]
"""
RUN_OWN_TASK = """
import sys
from lm_eval import simple_evaluate
from lm_eval.tasks import TaskManager, manager
manager.__file__ = "nowhere/manager.py"
tasks = ["own", *sys.argv[2:]]
index = TaskManager(include_path=".")
results = simple_evaluate("hf", {"pretrained": sys.argv[1]}, tasks, device="cpu", task_manager=index)
print(results["results"]["own"], [sample["resps"] for sample in results["samples"]["own"]])
"""


class Environment:
    """A new environment that borrows this one's dependencies, but not its start-up files."""

    def __init__(self, folder):
        venv.create(folder / "env")
        self.bin, self.work, self.source = folder / "env/bin", folder / "work", folder / "source"
        (site,) = folder.glob("env/lib/*/site-packages")
        (folder / "borrowed").mkdir()
        for path in Path(sysconfig.get_path("purelib")).iterdir():
            if "cogbench" not in path.name:
                (folder / "borrowed" / path.name).symlink_to(path)
        (site / "borrowed.pth").write_text(str(folder / "borrowed"))
        self.work.mkdir()
        shutil.copytree(ROOT, self.source, ignore=shutil.ignore_patterns(".*", "__pycache__", "results"))

    def run(self, *command):
        variables = os.environ | {"PATH": f"{self.bin}{os.pathsep}{os.environ['PATH']}", "PYTHONDONTWRITEBYTECODE": "1"}
        done = subprocess.run(command, cwd=self.work, env=variables, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def install(self, how):
        pip = ["python", "-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation"]
        if how == "wheel":
            self.run(sys.executable, "-m", "pip", "wheel", *pip[4:], self.source)
            self.run(*pip, *self.work.glob("*.whl"))
            shutil.rmtree(self.source)
        elif how == "git":
            for step in ("init", "add .", "-c user.name=test -c user.email=test@localhost commit -m test"):
                self.run("git", "-C", self.source, *step.split())
            self.run(*pip, f"git+file://{self.source}")
        else:
            self.run(*pip, "-e", self.source)

    def files(self):
        return {path for path in self.bin.parent.rglob("*") if path.is_file()}


@pytest.mark.parametrize("how", ["wheel", "git", "editable"])
def test_install_and_uninstall(tmp_path, how):
    environment = Environment(tmp_path)
    before = environment.files()
    environment.install(how)
    assert re.fullmatch(r"\[.*'cogapp_envent'.*] \[]\n", environment.run("python", "-c", FIND_TASKS))
    assert "is valid" in environment.run("cogbench", "validate", "cogapp_sample")
    assert environment.run("python", "-c", "import sys; print([m for m in sys.modules if 'cogbench' in m])") == (
        "['_cogbench_startup']\n"
    )
    environment.run("python", "-m", "pip", "uninstall", "-y", "cogbench")
    assert environment.files() == before


def test_other_tasks_give_the_same_results_as_before(tmp_path, tiny_folder):
    environment = Environment(tmp_path)
    (environment.work / "own.yaml").write_text(OWN_TASK)
    (environment.work / "own.jsonl").write_text(
        '{"question": "Two and two?", "choices": ["4", "5"], "answer": 0}\n' * 2
    )
    before = environment.run("python", "-c", RUN_OWN_TASK, tiny_folder)
    environment.install("wheel")
    assert environment.run("python", "-c", RUN_OWN_TASK, tiny_folder, "cogapp_sample") == before


def test_the_contributors_guide(tmp_path, tiny_folder):
    environment = Environment(tmp_path)
    environment.install("wheel")
    guide = (ROOT / "docs/contributing.md").read_text().partition("## Propose")[0]
    for name, content in re.findall(r"`([\w.]+)`:\n\n```(?:csv|yaml|jinja)\n(.*?)```", guide, re.DOTALL):
        (environment.work / name).write_text(content)
    script = "\n".join(re.findall(r"```sh\n(.*?)```", guide, re.DOTALL)).replace(SMOL, str(tiny_folder))
    output = environment.run("bash", "-ec", script.replace("\nlm_eval", "\npython -m lm_eval"))
    assert "commute is valid" in output
    assert len(re.findall(r"\|cramer +\|↓ *\| *-?\d", output)) == 2
