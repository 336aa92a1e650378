"""What a run asks of an API, worked out without asking it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from cogbench.engines.interface import FREE_REPLY_TOKENS
from cogbench.errors import counted
from cogbench.methods.method import MAX_ROUNDS, Method, SamplingMethod
from cogbench.prompting.questionnaire import Question
from cogbench.survey import Answers

# About right for English. The server's tokenizer is not at hand.
_CHARACTERS_PER_TOKEN = 4
_TEMPLATE_TOKENS_PER_MESSAGE = 5


def api_cost(method: Method, questions: Iterable[Question], *, thinking: bool = False, echoes: bool = False) -> str:
    """`echoes` is for a completions server, which reads a prompt once for each answer."""
    counts, tokens = Counter[Answers](), defaultdict[Answers, float](float)
    for question in questions:
        counts[question.answers] += 1
        tokens[question.answers] += sum(
            len(one["content"]) / _CHARACTERS_PER_TOKEN + _TEMPLATE_TOKENS_PER_MESSAGE for one in question.messages
        )
    prompts, every_answer = counts.total(), sum(count * own.scale.size for own, count in counts.items())

    def sent(times: Callable[[Answers], int]) -> str:
        requests, read = (sum(times(own) * total for own, total in totals.items()) for totals in (counts, tokens))
        return f"{counted(int(requests), 'request')}, an estimated {float(f'{read:.2g}'):,.0f} input tokens"

    if isinstance(method, SamplingMethod):
        replies = method.sampling.replies if method.sampling.temperature else 1
        lengths = (count * method.of(own).sampling.free_tokens(thinking=thinking) for own, count in counts.items())
        lines = [
            f"{sent(lambda _: 1)}, at most {replies * sum(lengths):,} output tokens.",
            "If the server gives one reply to a request, as Anthropic, OpenRouter and Ollama do: "
            f"{sent(lambda _: replies)}.",
            f"A prompt with too few valid replies is asked again, up to {MAX_ROUNDS} times in all.",
        ]
        if echoes and method.sampling.traces:
            again = counted(replies * every_answer, "request")
            lines.append(f"Each trace is then read with its prompt, once for each rating: {again} more.")
    elif echoes:
        lines = [f"{sent(lambda own: own.scale.size)}, at most {every_answer:,} output tokens."]
    else:
        lines = [f"{sent(lambda _: 1)}, at most {prompts * FREE_REPLY_TOKENS:,} output tokens."]
        if any(len(answer) > 1 and answer not in ("Yes", "No") for own in counts for answer in own.spellings):
            lines.append("Ratings of several tokens, such as 10, -1 or a word, may need more requests for each prompt.")
    return "\n  ".join(
        [f"{method.spec.task} has {counted(prompts, 'prompt')}. Without retries and first checks:", *lines]
    )
