"""Loopback mocks of APIs. Real servers have tests of their own."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from lm_eval.models.openai_completions import LocalChatCompletion

from cogbench import predict

from helpers import mock_servers
from helpers.studies import CSV, loopback, study


@pytest.fixture
def serve(tmp_path, monkeypatch):
    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=lambda _: None))
    monkeypatch.setenv("OPENAI_API_KEY", "sk-made-up")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-made-up")

    def started(kind, own_backend=LocalChatCompletion):
        class Api(kind):
            @staticmethod
            def run(method="sampled", csv=CSV, backend=own_backend, arguments=(), **settings):
                lm = backend(base_url=Api.address, timeout=1, **{"model": "m", **dict(arguments)})
                return predict(study(tmp_path, csv, method=method), lm, **settings)

        Api.address = servers.enter_context(loopback(Api))
        return Api

    with ExitStack() as servers:
        yield started


@pytest.fixture
def api(serve):
    return serve(mock_servers.Lenient)
