"""cogbench against stock lm-eval: one loaded model, the same prompts, side by side."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from math import ceil
from typing import Any

import numpy as np
from lm_eval.api.instance import Instance
from runs import run_on, spread, warmed_up
from scipy.special import softmax

from cogbench import Task, load_task
from cogbench.backends import Backend, backend_for
from cogbench.engines.interface import Sampling
from cogbench.engines.layout import plain_text
from cogbench.internals.lm_eval import attributes
from cogbench.methods.method import as_prompts
from cogbench.prompting.questionnaire import Question

SAMPLES = 30
# "Rating: 4" and an end token fit in 8. The default allows 32, which small models use up.
REPLY_TOKENS = (8, 32)
HEADER = ["| cogbench | prompts | stock lm-eval | stock, s | cogbench, s | ratio |", "|---|--:|---|--:|--:|--:|"]


@dataclass
class Bench:
    """`scale` multiplies the number of prompts, and `batch_sizes` are tried for stock `loglikelihood`."""

    lm: Any
    batch_sizes: tuple[int, ...] = (1, 4, 8)
    scale: int = 1
    rows: list[str] = field(default_factory=list)
    largest_gap: float = 0

    @property
    def is_vllm(self) -> bool:
        return type(self.lm).__name__ == "VLLM"

    def backend(self) -> Backend:
        return backend_for(type(self.lm))(self.lm, {})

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

    def loglikelihood(self, questions: list[Question], opening: str = "Rating:") -> np.ndarray:
        render = self.lm.apply_chat_template if self.lm.tokenizer.chat_template else plain_text
        contexts = [render(question.messages) + opening for question in questions]
        answers = questions[0].answers.spellings
        requests = [Instance("loglikelihood", {}, (text, f" {answer}"), 0) for text in contexts for answer in answers]
        logprobs = np.array(self.lm.loglikelihood(requests, disable_tqdm=True))[:, 0]
        return softmax(logprobs.reshape(-1, len(answers)), axis=1)

    def generate(self, questions: list[Question], tokens: int) -> list[str]:
        """What `repeats: 30` sends."""
        options = {"until": [], "do_sample": True, "temperature": 1.0, "top_k": 0, "max_gen_toks": tokens}
        texts = [self.lm.apply_chat_template(question.messages) for question in questions]
        requests = [Instance("generate_until", {}, (text, options), 0) for text in texts for _ in range(SAMPLES)]
        return self.lm.generate_until(requests, disable_tqdm=True)

    def exact(self, name: str, situations: int, title: str = "") -> None:
        """cogbench's time covers rendering and tokenizing."""
        task, chosen, questions = self.spread(name, situations * self.scale)
        ours, predictions = self.seconds(partial(run_on, task, warmed_up(task, self.backend()), chosen))
        loglikelihood = partial(self.loglikelihood, opening=f"{task.spec.rating_label}:")
        batch_size = self.best_batch_size(partial(loglikelihood, questions[: 8 * self.scale]), self.batch_sizes)
        stock, expected = self.stock(partial(loglikelihood, questions), batch_size)
        self.largest_gap = max(self.largest_gap, abs(predictions.values - expected).max())
        self.rows.append(
            row(title or f"{name}, exact", len(questions), f"`loglikelihood`, batch {batch_size}", stock, ours)
        )

    def sampled(self, lengths: tuple[int, ...] = REPLY_TOKENS, batch_size: int | str | None = None) -> None:
        """Without a `batch_size`, stock lm-eval gets the best of those tried."""
        questions = self.spread("cogapp_envent", ceil(self.scale / 4))[2][: 5 * self.scale]
        sampling, prompts = Sampling(SAMPLES), as_prompts(questions)
        (engine,) = self.backend().engines()
        engine.sample(prompts, Sampling(2, max_tokens=1))
        few = questions[: self.scale]
        size = batch_size or self.best_batch_size(partial(self.generate, few, lengths[0]), (10, SAMPLES * len(few)))
        for tokens in lengths:
            ours, _ = self.seconds(partial(engine.sample, prompts, replace(sampling, max_tokens=tokens)))
            stock, _ = self.stock(partial(self.generate, questions, tokens), size)
            label = f"`repeats: 30`, {tokens} tokens, batch {size}"
            self.rows.append(row(f"cogapp_envent, sampled, {tokens} tokens", len(questions), label, stock, ours))
        score = partial(engine.score, prompts, "Rating:")
        score()
        self.rows.append(row("cogapp_envent, exact", len(questions), label, stock, self.seconds(score)[0]))

    def spread(self, name: str, count: int) -> tuple[Task, list[int], list[Question]]:
        task = load_task(name)
        chosen = spread(task, min(count, len(task.survey.situations)))
        return task, chosen, [one for i in chosen for one in task.questionnaire.about(i)]


def row(case: str, prompts: int, against: str, stock: float, ours: float) -> str:
    return f"| {case} | {prompts:,} | {against} | {stock:.1f} | {ours:.2f} | **{stock / ours:.1f}x** |"


def table(bench: Bench) -> list[str]:
    """The exact rows have at least 100 prompts each."""
    bench.exact("cogapp_envent", 5)
    if not bench.is_vllm:
        bench.exact("cogapp_envent_demo_traits", 1)
        bench.exact("cogapp_covidet", 8)
        bench.exact("cogapp_xenvent", 5)
        bench.exact("cogapp_envent_emotion", 100)
    bench.sampled()
    return [*HEADER, *bench.rows, f"\nThe exact rows' probabilities agree with stock to {bench.largest_gap:.0e}."]


def rounding_errors(lm: Any) -> str:
    """Whether a gap between the two in half precision is cogbench's. It leaves the model in float32."""
    bench = Bench(lm)
    task, chosen, questions = bench.spread("cogapp_envent", 5)

    def both() -> list[np.ndarray]:
        return [
            run_on(task, bench.backend(), chosen).values,
            bench.stock(partial(bench.loglikelihood, questions), 16)[1],
        ]

    halves = both()
    lm.model.float()
    ours, truth = both()
    errors = [
        f"{abs(values - truth).mean():.1e} (at most {abs(values - truth).max():.1e})" for values in (*halves, ours)
    ]
    said = "Against stock in float32, the mean error is {} for cogbench, {} for stock, and {} for cogbench in float32."
    return said.format(*errors)
