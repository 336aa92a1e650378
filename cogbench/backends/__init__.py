"""One module for each kind of model. Each gives its engine, and one record of what the model is."""

from cogbench.backends import encoder, hf, other, servers, vllm
from cogbench.backends.backend import Backend, backend_for, open_backend

__all__ = ["Backend", "backend_for", "encoder", "hf", "open_backend", "other", "servers", "vllm"]
