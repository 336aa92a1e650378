"""Every method on every corpus, through the Python API."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any

from cogbench import Task, load_task, predict
from cogbench.methods import METHODS

CORPORA = ("envent", "envent_demo_traits", "fge", "covidet", "enisear")


def row(name: str, lm: Any, corpus: str, prompts: int) -> str:
    """Milliseconds a prompt, with the check and the self-check, on the first situations that have so many prompts."""
    base, cells = load_task(f"cogapp_{corpus}"), []
    for method in METHODS:
        if (method == "exact" and hasattr(lm, "base_url")) or (
            corpus == "enisear" and method not in ("exact", "sampled")
        ):
            cells.append("")
            continue
        task = Task(base.spec.model_copy(update={"method": method}), base.path)
        limit = max(1, prompts // task.questionnaire.count(0))
        start = time.perf_counter()
        # A random model gives no valid free reply, so it is asked five times over: six replies each time make 30.
        predictions = predict(task, lm, limit, **({"samples": 6} if method == "sampled" and "random" in name else {}))
        cells.append(f"{1000 * (time.perf_counter() - start) / len(predictions.rows):,.0f}")
    return f"| {name} | {corpus} | {' | '.join(cells)} |"


def header() -> str:
    return f"| engine | corpus | {' | '.join(METHODS)} |\n|---|---|{'--:|' * len(METHODS)}"


@contextmanager
def instant_server() -> Iterator[str]:
    """A chat server on this machine that answers at once, so that only the client is timed."""
    reply = "Answer: Yes\nRating: 2, Confidence: 0.5\nRanking: 1 > 2 > 3 > 4 > 5"
    shares = "Shares: 1: 20%, 2: 20%, 3: 20%, 4: 20%, 5: 20%"

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            content = shares if "Shares:" in request["messages"][-1]["content"] else reply
            # The replies differ, or cogbench would take them for copies and ask for each by itself.
            choices = [{"message": {"content": content + " " * i}} for i in range(request.get("n", 1))]
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": choices}).encode())

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
