"""One module for each kind of model. Each gives its engine, and one record of what the model is.

To add a back end, write a module with a subclass of `Backend`, and import it here.
"""

from cogbench.backends import encoder, hf, other, servers, vllm  # noqa: F401 - importing a back end registers it
from cogbench.backends.backend import Backend, backend_for, open_backend

__all__ = ["Backend", "backend_for", "open_backend"]
