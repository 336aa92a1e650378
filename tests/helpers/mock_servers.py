"""Loopback servers that follow the request rules of real ones."""

import json
import math
import random
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

OPENAI_FIELDS = {
    *("model", "messages", "temperature", "top_p", "n", "seed", "stop", "presence_penalty", "frequency_penalty"),
    *("max_tokens", "max_completion_tokens", "reasoning_effort", "user", "logprobs", "top_logprobs"),
}


class Lenient(BaseHTTPRequestHandler):
    """Takes any parameter. Use a subclass, whose attributes a test may change.

    Attributes:
        faults: for each coming request an HTTP status, or "slow", "busy", "empty" or "content_filter".
        refuses: parameters and roles that get a 400, which does not name them.
        replies_to_n: "varied", "copies" or "one".
    """

    refuses, replies_to_n, content, finish_reason, extras = frozenset(), "varied", "Rating: {}", "stop", None

    def __init_subclass__(cls):
        cls.faults, cls.requests = [], []

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.requests.append(request)
        fault = self.faults.pop(0) if self.faults else 200
        if fault == "slow":
            time.sleep(1.5)
            return
        if fault == "empty":
            status, body = 200, {"choices": [{"message": {"content": None}, "finish_reason": "error"}]}
        elif fault != 200:
            status = {"busy": 200, "content_filter": 400}.get(fault, fault)
            body = {"error": f"{fault} {self.headers['Authorization']}"}
        elif refusal := self.refusal(request):
            status, body = refusal[0], {"error": {"message": refusal[1]}}
        else:
            status, body = 200, self.reply(request) | (self.extras or {})
        self.send_response(status)
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(json.dumps(body).encode())

    def refusal(self, request):
        roles = [message["role"] for message in request.get("messages", [])]
        return self.refuses & {*request, *roles} and (400, "Bad request")

    def texts(self, request):
        draw, count = random.Random(request.get("seed")), request.get("n", 1)
        texts = [self.content and self.content.format(draw.randint(1, 5)) for _ in range(count)]
        return {"varied": texts, "copies": texts[:1] * count, "one": texts[:1]}[self.replies_to_n]

    def reply(self, request):
        ending = {"finish_reason": self.finish_reason}
        return {"choices": [{"message": {"content": text}, **ending} for text in self.texts(request)]}


class OpenAi(Lenient):
    def refusal(self, request):
        if unknown := request.keys() - OPENAI_FIELDS:
            return 400, f"Unrecognized request argument supplied: {min(unknown)}"
        return request.get("n", 1) > 128 and (400, "Invalid 'n': integer above maximum value.")


class OpenAiLogprobs(OpenAi):
    """Its reply is `tokens`, where a dictionary holds the chances of several. It lists the likeliest ones."""

    tokens, follows_temperature = ("Rating", ":", " ", {"4": 0.5, "2": 0.25, "1": 0.1, "3": 0.04, "5": 0.01}), False

    def reply(self, request):
        content = []
        for token in self.tokens:
            chances = {f"other{i}": 0.002 for i in range(30)} | (token if isinstance(token, dict) else {token: 0.9})
            ranked = sorted(chances, key=chances.get, reverse=True)[: request.get("top_logprobs", 1)]
            logprobs = [math.log(chances[text]) for text in ranked]
            if self.follows_temperature and request.get("temperature") == 0:
                logprobs = [0] + [-9999] * (len(ranked) - 1)
            top = [{"token": t, "logprob": p, "bytes": list(t.encode())} for t, p in zip(ranked, logprobs, strict=True)]
            content.append(top[0] | {"top_logprobs": top})
        message = {"content": "".join(token["token"] for token in content)}
        logprobs = {"content": content, "refusal": None} if request.get("logprobs") else None
        return {"choices": [{"message": message, "logprobs": logprobs, "finish_reason": "stop"}]}


class OpenAiReasoning(OpenAi):
    """It reasons for 100 tokens, unless its effort is none."""

    def refusal(self, request):
        for name in request.keys() & {"max_tokens", "top_p", "presence_penalty", "frequency_penalty", "stop"}:
            return 400, f"Unsupported parameter: '{name}' is not supported with this model."
        if request.get("temperature", 1) != 1:
            return 400, "Unsupported value: 'temperature'. Only the default (1) value is supported."
        return super().refusal(request)

    def reply(self, request):
        reasoning = 0 if request.get("reasoning_effort") == "none" else 100
        usage = {"usage": {"completion_tokens_details": {"reasoning_tokens": reasoning}}}
        if request["max_completion_tokens"] <= reasoning:
            return usage | {"choices": [{"message": {"content": ""}, "finish_reason": "length"}]}
        return usage | super().reply(request)


class OpenRouter(Lenient):
    """No provider of this model has `min_p`. Unless parameters are required, one is picked that truncates."""

    replies_to_n = "one"

    def refusal(self, request):
        if request.get("provider", {}).get("require_parameters") and request.keys() & {"min_p", "reasoning"}:
            return 404, "No endpoints found that can handle the requested parameters."
        return None

    def reply(self, request):
        if not request.get("provider", {}).get("require_parameters"):
            request = request | {"seed": 0}
        return super().reply(request) | {"id": "gen-1", "provider": "Somebody"}


class Anthropic(Lenient):
    """The fields and rules of the Messages API."""

    FIELDS = frozenset({"model", "messages", "max_tokens", "system", "temperature", "top_k", "top_p", "stop_sequences"})

    def refusal(self, request):
        faults = {
            "Extra inputs are not permitted": request.keys() - self.FIELDS,
            "max_tokens: Field required": "max_tokens" not in request,
            "stop_sequences.0: Input should be a valid string": None in request.get("stop_sequences", []),
            "temperature and top_p cannot both be specified": {"temperature", "top_p"} <= request.keys(),
            "top_k: Input should be greater than or equal to 0": request.get("top_k", 0) < 0,
            'Unexpected role "system"': any(message["role"] == "system" for message in request["messages"]),
        }
        return next(((400, message) for message, found in faults.items() if found), None)

    def reply(self, request):
        (text,) = self.texts({"seed": len(self.requests)})
        return {"type": "message", "content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}


class Completions(Lenient):
    """It ignores `echo`, and as vLLM does it drops special tokens unless told not to."""

    def reply(self, request):
        text = self.content
        if request.get("skip_special_tokens", True):
            text = text.replace("<|channel|>", "").replace("<|message|>", "")
        logprobs = {"token_logprobs": [-1.0], "top_logprobs": [{"x": -1.0}]}
        choice = {"text": text, "finish_reason": "stop", "logprobs": logprobs}
        return {"choices": [choice | {"index": index} for index in range(request.get("n", 1))]}
