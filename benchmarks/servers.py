"""The exact method against `_sampled`, on one llama.cpp server and the same prompts."""

import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import requests
from lm_eval.models.openai_completions import LocalChatCompletion
from tenacity import retry, stop_after_delay, wait_fixed

from cogbench import Task, load_task, predict

SLOTS = 4


def table(gguf: Path, prompts: int = 5) -> list[str]:
    """Each time is that of a whole `predict`, with its first checks. Sampling goes second, on a warm cache.

    Sampling is slow, so both methods get only a few `prompts` about one situation.
    """
    lines, seconds = ["| task | prompts | replies | seconds | against `_sampled` |", "|---|--:|--:|--:|--:|"], {}
    with llama_server(gguf) as address:
        lm = LocalChatCompletion(base_url=f"{address}/v1/chat/completions", model=gguf.stem)
        for name in ("cogapp_envent", "cogapp_envent_sampled"):
            base = load_task(name)
            dimensions = dict(list(base.spec.dimensions.items())[:prompts])
            task = Task(base.spec.model_copy(update={"dimensions": dimensions}), base.path)
            _ = task.survey  # Reading the corpus is not timed.
            start = time.perf_counter()
            rows = predict(task, lm, 1).rows
            seconds[f"| `{name}` | {len(rows)} | {rows['asked'].sum():.0f} |"] = time.perf_counter() - start
    *_, sampled = seconds.values()
    return lines + [f"{start} {own:.1f} | {sampled / own:.1f}x |" for start, own in seconds.items()]


@contextmanager
def llama_server(gguf: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --parallel {SLOTS} --ctx-size {1024 * SLOTS}".split()
    address = f"http://127.0.0.1:{port}"
    with subprocess.Popen(["llama-server", "--model", gguf, *options], stderr=subprocess.DEVNULL) as server:
        try:
            _wait_for(address)
            yield address
        finally:
            server.terminate()


@retry(stop=stop_after_delay(120), wait=wait_fixed(0.2), reraise=True)
def _wait_for(address: str) -> None:
    requests.get(f"{address}/health", timeout=5).raise_for_status()
