"""cogbench against stock lm-eval: one loaded model, the same prompts, side by side.

python benchmarks/speed.py --model hf --model_args pretrained=NAME,dtype=float32 [CASE...]
"""

import argparse
import logging
import resource
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from typing import Any

import lm_eval.models  # noqa: F401 - registers the back ends
import numpy as np
from lm_eval.api.instance import Instance
from lm_eval.api.registry import get_model
from scipy.special import softmax

from cogbench import load_task
from cogbench.engines.interface import Sampling
from cogbench.harness.backends import engine_for
from cogbench.harness.plain import attributes
from cogbench.harness.run import Run
from cogbench.methods.base import as_prompts
from cogbench.prompting.questions import Question

SAMPLES = 30
# "Rating: 4" and an end token fit in 8. The default allows 32, which small models use up.
REPLY_TOKENS = (8, 32)


@dataclass
class Bench:
    lm: Any
    is_vllm: bool
    scale: float

    def seconds(self, work: Callable[[], Any]) -> tuple[float, Any]:
        if self.is_vllm:
            self.lm.model.reset_prefix_cache()
        start = time.perf_counter()
        result = work()
        return time.perf_counter() - start, result

    def stock(self, work: Callable[[], Any], batch_size: int | str) -> tuple[float, Any]:
        with attributes(self.lm, **{"batch_size" if self.is_vllm else "batch_size_per_gpu": batch_size}):
            return self.seconds(work)

    def best_batch_size(self, work: Callable[[], Any], sizes: tuple[int, ...]) -> int | str:
        return min((1, "auto") if self.is_vllm else sizes, key=lambda size: self.stock(work, size)[0])

    def loglikelihood(self, questions: list[Question]) -> np.ndarray:
        contexts = [self.lm.apply_chat_template(question.messages) + "Rating:" for question in questions]
        requests = [Instance("loglikelihood", {}, (text, f" {k}"), 0) for text in contexts for k in range(1, 6)]
        return softmax(np.array(self.lm.loglikelihood(requests, disable_tqdm=True))[:, 0].reshape(-1, 5), axis=1)

    def generate(self, questions: list[Question], tokens: int) -> list[str]:
        """What `repeats: 30` sends."""
        options = {"until": [], "do_sample": True, "temperature": 1.0, "top_k": 0, "max_gen_toks": tokens}
        texts = [self.lm.apply_chat_template(question.messages) for question in questions]
        requests = [Instance("generate_until", {}, (text, options), 0) for text in texts for _ in range(SAMPLES)]
        return self.lm.generate_until(requests, disable_tqdm=True)

    def exact(self, name: str, situations: int) -> float:
        """Returns cogbench's seconds per prompt. Its time covers rendering and tokenizing."""
        run, chosen, questions = self._spread(name, ceil(situations * self.scale))
        run.answer([0])  # Like loading, the first self-check is paid once in a run.
        ours, answered = self.seconds(lambda: (run.check(chosen), run.answer(chosen))[1])
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        batch_size = self.best_batch_size(partial(self.loglikelihood, questions[: ceil(12 * self.scale)]), (1, 4, 16))
        stock, expected = self.stock(partial(self.loglikelihood, questions), batch_size)
        gap = abs(run.collect(answered).values - expected).max()
        note = f"largest gap {gap:.0e}; peak so far {memory:.1f} GB"
        _row(f"{name}, exact", len(questions), f"`loglikelihood`, batch {batch_size}", stock, ours, note)
        return ours / len(questions)

    def sampled(self, exact_seconds: float | None) -> None:
        questions = self._spread("cogapp_envent", 1)[2][: ceil(6 * self.scale)]
        sampling, prompts = Sampling(SAMPLES), as_prompts(questions)
        engine = engine_for(self.lm)
        engine.sample(prompts, Sampling(2, max_tokens=1))
        best = self.best_batch_size(partial(self.generate, questions[:1], REPLY_TOKENS[0]), (10, 30))
        for tokens in REPLY_TOKENS:
            ours, _ = self.seconds(partial(engine.sample, prompts, replace(sampling, max_tokens=tokens)))
            for batch_size in dict.fromkeys([best, 1] if self.is_vllm else [best]):
                stock, _ = self.stock(partial(self.generate, questions, tokens), batch_size)
                label = f"`repeats: 30`, {tokens} tokens, batch {batch_size}"
                _row(f"cogapp_envent, sampled, {tokens} tokens", len(questions), label, stock, ours)
                if exact_seconds and tokens == REPLY_TOKENS[0] and batch_size == best:
                    note = "cogbench's time is its rate in the first row"
                    _row("cogapp_envent, exact", len(questions), label, stock, exact_seconds * len(questions), note)

    def _spread(self, name: str, count: int) -> tuple[Run, list[int], list[Question]]:
        """Situations from all over the corpus."""
        task = load_task(name)
        chosen = ((np.arange(count) + 0.5) * len(task.survey.situations) / count).astype(int).tolist()
        return Run(task, [self.lm], {}), chosen, [one for i in chosen for one in task.questionnaire.about(i)]


def _row(case: str, prompts: int, against: str, stock: float, ours: float, note: str = "") -> None:
    print(
        f"| {case} | {prompts} | {against} | {stock:.1f} | {ours:.2f} | **{stock / ours:.1f}x** | {note} |", flush=True
    )


def main() -> None:
    cases = ["covidet", "envent", "profiles", "sampled"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(cases)}; the default is all")
    parser.add_argument("--model", choices=["hf", "vllm"], default="hf")
    parser.add_argument("--model_args", default="pretrained=HuggingFaceTB/SmolLM2-135M-Instruct,dtype=float32")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of prompts")
    arguments = parser.parse_args()
    cases = arguments.cases or cases
    logging.getLogger("lm_eval").setLevel(logging.ERROR)
    command_line_defaults = {"batch_size": 1, "device": "cuda:0"}
    lm = get_model(arguments.model).create_from_arg_string(arguments.model_args, command_line_defaults)
    bench = Bench(lm, arguments.model == "vllm", arguments.scale)

    print("| cogbench | prompts | stock lm-eval | stock, s | cogbench, s | ratio | |\n|---|--:|---|--:|--:|--:|---|")
    # First, so that the memory figure is cogbench's and not stock lm-eval's.
    if "covidet" in cases:
        bench.exact("cogapp_covidet", 4)
    exact_seconds = bench.exact("cogapp_envent", 10) if "envent" in cases else None
    if "profiles" in cases:
        bench.exact("cogapp_envent_demo_traits", 2)
    if "sampled" in cases:
        bench.sampled(exact_seconds)


if __name__ == "__main__":
    main()
