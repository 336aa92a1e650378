"""pyproject.toml against what the package imports."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
REQUIREMENTS = [*map(Requirement, PROJECT["dependencies"] + PROJECT["optional-dependencies"]["vllm"])]
DECLARED = {canonicalize_name(one.name): {bound.operator for bound in one.specifier} for one in REQUIREMENTS}


def imported_modules():
    for path in (ROOT / "cogbench").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module


def test_every_imported_library_is_declared():
    libraries = {name.partition(".")[0] for name in imported_modules()} - {"cogbench", *sys.stdlib_module_names}
    assert {"datasets", "vllm"} <= libraries, "imports within functions are found too"
    distributions = packages_distributions()
    names = {library: {*map(canonicalize_name, [library, *distributions.get(library, [])])} for library in libraries}
    assert [library for library in libraries if not names[library] & DECLARED.keys()] == []


def test_every_library_has_a_lower_bound():
    assert [name for name, operators in DECLARED.items() if ">=" not in operators] == []


def test_a_library_whose_private_parts_are_used_has_an_upper_bound_and_a_contract():
    libraries = [path.stem for path in (ROOT / "cogbench/internals").glob("[!_]*.py")]
    assert libraries
    for library in libraries:
        assert "<" in DECLARED[canonicalize_name(library)], library
        assert Path(__file__).with_name(f"test_{library}_contract.py").exists()
