"""Measure, and rewrite the tables of docs/performance.md. Use an idle machine.

    python benchmarks/run.py [SECTION...]

The default is every section that this environment can run. The others keep their tables.
"""

import argparse
import logging
import os
import platform
import re
import subprocess
import sys
from collections.abc import Callable
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from shutil import which
from tempfile import TemporaryDirectory
from typing import Any

PAGE = Path(__file__).parent.parent / "docs" / "performance.md"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LARGER_SMOL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
VLLM_ARGUMENTS = os.environ.get("VLLM_CPU_ARGS", "dtype=float32,max_model_len=1024,gpu_memory_utilization=0.4")


def loaded(backend: str, arguments: str) -> Any:
    """As the command line loads it."""
    import lm_eval.models  # noqa: F401 - registers the back ends
    from lm_eval.api.registry import get_model

    return get_model(backend).create_from_arg_string(arguments, {"batch_size": 1, "device": "cpu"})


def hf(_: argparse.Namespace) -> list[str]:
    import stock

    return stock.table(stock.Bench(loaded("hf", f"pretrained={SMOL},dtype=float32")))


def whole(_: argparse.Namespace) -> list[str]:
    import whole_command

    return whole_command.table(f"pretrained={SMOL},dtype=float32", situations=50)


def fewshot(_: argparse.Namespace) -> list[str]:
    import fewshot

    return fewshot.table(loaded("hf", f"pretrained={SMOL},dtype=float32"), situations=6)


def sampling(_: argparse.Namespace) -> list[str]:
    import stock

    bench = stock.Bench(loaded("hf", f"pretrained={LARGER_SMOL},dtype=float32"))
    bench.sampled(stock.REPLY_TOKENS[-1:], batch_size=stock.SAMPLES)
    return [*stock.HEADER, *bench.rows]


def vllm(_: argparse.Namespace) -> list[str]:
    import methods
    import stock

    lm = loaded("vllm", f"pretrained={SMOL},block_size=32,{VLLM_ARGUMENTS}")  # The command's default on a CPU.
    against_stock = stock.table(stock.Bench(lm))
    return [*against_stock, "\nMilliseconds a prompt:\n", methods.header(), methods.row("vllm", lm, "sample", 1)]


def architectures(_: argparse.Namespace) -> list[str]:
    import architectures

    return architectures.table()


def servers(options: argparse.Namespace) -> list[str]:
    import servers

    return servers.table(Path(options.gguf))


def fidelity(_: argparse.Namespace) -> list[str]:
    import fidelity

    return fidelity.table(loaded("hf", f"pretrained={LARGER_SMOL},dtype=float32"))


def flops(_: argparse.Namespace) -> list[str]:
    import efficiency

    small = {"cogapp_envent": 52, "cogapp_fge": 38, "cogapp_covidet": 18, "cogapp_enisear": 74}
    lines = []
    for name, cases in {SMOL: small, SMOL.replace("135M", "360M"): {"cogapp_envent": 39}}.items():
        lines += [f"**{name}.**", *efficiency.table(loaded("hf", f"pretrained={name},dtype=float32"), {**cases}), ""]
    return lines[:-1]


def gpu(options: argparse.Namespace) -> list[str]:
    import efficiency
    import methods
    import stock
    import torch
    from lm_eval.models.huggingface import HFLM
    from random_models import random_model

    model, tokenizer = random_model("7b", options.tokenizer, "cuda", torch.bfloat16)
    lm = HFLM(model, tokenizer=tokenizer)
    cases = dict.fromkeys(f"cogapp_{name}" for name in ("envent", "fge", "covidet", "enisear"))
    lines = efficiency.table(lm, cases | {"cogapp_envent_demo_traits": 100})
    lines += [f"\nPeak memory was {torch.cuda.max_memory_allocated() / 2**30:.0f} GB.\n"]
    lines += stock.table(stock.Bench(lm, batch_sizes=(16, 64), scale=20))
    rows = [methods.row("random 7B", lm, corpus, 105) for corpus in methods.CORPORA]
    return [*lines, stock.rounding_errors(lm), "\nMilliseconds a prompt:\n", methods.header(), *rows]


def breadth(_: argparse.Namespace) -> list[str]:
    import methods
    from random_models import save_tiny_models

    with TemporaryDirectory() as folder, methods.instant_server() as address:
        save_tiny_models(Path(folder))
        models = {
            "hf, tiny and random": loaded("hf", f"pretrained={folder}/lm"),
            "a chat server": loaded("local-chat-completions", f"model=m,base_url={address}"),
        }
        rows = [methods.row(name, lm, corpus, 21) for name, lm in models.items() for corpus in methods.CORPORA]
    real = methods.row("hf, SmolLM2", loaded("hf", f"pretrained={SMOL},dtype=float32"), "sample", 1)
    return [methods.header(), real, *rows]


def commands(_: argparse.Namespace) -> list[str]:
    import commands

    return commands.table()


def studies(_: argparse.Namespace) -> list[str]:
    import commands

    return commands.shapes_table()


def report(_: argparse.Namespace) -> list[str]:
    import report

    return report.table()


def exports(_: argparse.Namespace) -> list[str]:
    import exports

    return exports.table()


def encoders(_: argparse.Namespace) -> list[str]:
    import encoders

    return encoders.table("sentence-transformers/all-MiniLM-L6-v2")


def lora(_: argparse.Namespace) -> list[str]:
    import lora

    return lora.table()


def rating(_: argparse.Namespace) -> list[str]:
    import rating

    return rating.table()


SECTIONS: dict[str, Callable[[argparse.Namespace], list[str]]] = {
    section.__name__: section
    for section in (
        hf,
        whole,
        sampling,
        architectures,
        vllm,
        servers,
        fidelity,
        fewshot,
        flops,
        gpu,
        breadth,
        commands,
        studies,
        report,
        exports,
        encoders,
        lora,
        rating,
    )
}


def hardware(section: str) -> str:
    import torch

    information = Path("/proc/cpuinfo")
    named = information.exists() and re.search(r"model name\s*: (.*)", information.read_text())
    machine = f"{os.cpu_count()} virtual cores of an {named[1] if named else platform.machine()}"
    machine += f" ({torch.backends.cpu.get_cpu_capability().replace('512', '-512')})"
    if section in ("gpu", "vllm") and torch.cuda.is_available():
        machine = f"one {torch.cuda.get_device_name()}"
    packages = ["lm_eval", "torch", "transformers", *["vllm"] * (section == "vllm")]
    packages += ["sentence-transformers"] * (section == "rating")
    return f"Measured on {machine}, with {', '.join(f'{name} {version(name)}' for name in packages)}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", help=", ".join(SECTIONS))
    parser.add_argument("--tokenizer", default=SMOL, help="for the random 7B model: a folder, where there is no hub")
    parser.add_argument("--gguf", default="", help="for llama.cpp's server: SmolLM2-135M-Instruct in float32")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()}")
    needs = {"vllm": find_spec("vllm"), "gpu": which("nvidia-smi"), "servers": options.gguf}
    needs["rating"] = find_spec("sentence_transformers")
    names = options.sections or [name for name in SECTIONS if needs.get(name, True)]
    if len(names) > 1:
        # Each in a process of its own, so that none inherits another's memory or threads.
        for name in names:
            passed = ["--tokenizer", options.tokenizer, "--gguf", options.gguf]
            subprocess.run([sys.executable, __file__, name, *passed], check=True)
        return
    logging.getLogger("lm_eval").setLevel(logging.ERROR)
    (name,) = names
    text = "\n".join([*SECTIONS[name](options), "", hardware(name), ""])
    print(text)
    between = re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- /{name} -->)", re.DOTALL)
    PAGE.write_text(between.sub(lambda _: text, PAGE.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":
    main()
