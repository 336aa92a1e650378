"""What a run asks of an API, worked out without asking it."""

from collections.abc import Iterable

from cogbench.engines.interface import FREE_REPLY_TOKENS
from cogbench.errors import counted
from cogbench.methods.method import MAX_ROUNDS, Method, SamplingMethod
from cogbench.prompting.questionnaire import Question

# About right for English. The server's tokenizer is not at hand.
_CHARACTERS_PER_TOKEN = 4
_TEMPLATE_TOKENS_PER_MESSAGE = 5


def api_cost(method: Method, questions: Iterable[Question], *, thinking: bool = False, echoes: bool = False) -> str:
    """`echoes` is for a completions server, which reads a prompt once for each answer."""
    prompts, tokens = 0, 0.0
    for question in questions:
        prompts += 1
        tokens += sum(
            len(one["content"]) / _CHARACTERS_PER_TOKEN + _TEMPLATE_TOKENS_PER_MESSAGE for one in question.messages
        )

    def sent(times: int) -> str:
        rounded = float(f"{tokens * times:.2g}")
        return f"{counted(prompts * times, 'request')}, an estimated {rounded:,.0f} input tokens"

    if isinstance(method, SamplingMethod):
        replies = method.sampling.replies if method.sampling.temperature else 1
        output = prompts * replies * method.sampling.free_tokens(thinking=thinking)
        lines = [
            f"{sent(1)}, at most {output:,} output tokens.",
            f"If the server gives one reply to a request, as Anthropic, OpenRouter and Ollama do: {sent(replies)}.",
            f"A prompt with too few valid replies is asked again, up to {MAX_ROUNDS} times in all.",
        ]
        if echoes and method.sampling.traces:
            again = counted(prompts * replies * method.scale.size, "request")
            lines.append(f"Each trace is then read with its prompt, once for each rating: {again} more.")
    elif echoes:
        lines = [f"{sent(method.scale.size)}, at most {prompts * method.scale.size:,} output tokens."]
    else:
        lines = [f"{sent(1)}, at most {prompts * FREE_REPLY_TOKENS:,} output tokens."]
        if method.spec.scale.min < 0 or method.spec.scale.max > 9:
            lines.append("Ratings of several tokens, such as 10 or -1, may need more requests for each prompt.")
    return "\n  ".join(
        [f"{method.spec.task} has {counted(prompts, 'prompt')}. Without retries and first checks:", *lines]
    )
