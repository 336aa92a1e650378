"""vLLM's data parallelism, with engines that start once. lm-eval starts new ones for every call."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from types import SimpleNamespace
from typing import Any

from cogbench.errors import CogbenchError
from cogbench.harness.models import is_a


@contextmanager
def replicas(lm: Any) -> Iterator[list[Any]]:
    """Models that can work side by side. Afterwards their GPUs are free for lm-eval's other tasks."""
    if not is_a(lm, "vllm_causallms", "VLLM") or lm.data_parallel_size <= 1:
        yield [lm]
        return
    import ray
    from vllm.platforms import current_platform

    ours = not ray.is_initialized()
    if ours:
        ray.init(include_dashboard=False)
    actors, gpus = [], 0 if current_platform.is_cpu() else lm.tensor_parallel_size
    try:
        # Ray would wait for the missing ones for ever.
        if (needed := gpus * lm.data_parallel_size) > (found := ray.cluster_resources().get("GPU", 0)):
            raise CogbenchError(f"The replicas need {needed} GPUs, and Ray has {found:g}. Lower `data_parallel_size`.")
        remote: Any = ray.remote(num_gpus=gpus)(_Replica)
        actors = [remote.remote(lm.model_args) for _ in range(lm.data_parallel_size)]
        yield [_on_replica(lm, actor) for actor in actors]
    except ray.exceptions.RayError as error:
        raise CogbenchError(f"A vLLM replica failed: {error}") from None
    finally:
        for actor in actors:
            ray.kill(actor)
        if ours:
            ray.shutdown()


class _Replica:
    def __init__(self, arguments: dict[str, Any]) -> None:
        from vllm import LLM

        # Each replica is a whole engine, which must not take itself for a rank of vLLM's own data parallelism.
        for name in [name for name in os.environ if name.startswith("VLLM_DP_")]:
            del os.environ[name]
        if arguments.get("distributed_executor_backend") == "ray":  # Ray within Ray deadlocks.
            arguments = arguments | {"distributed_executor_backend": None}
        self._llm = LLM(**arguments)

    def config(self) -> Any:
        return self._llm.llm_engine.vllm_config

    def generate(self, *arguments: Any, **options: Any) -> Any:
        return self._llm.generate(*arguments, **options | {"use_tqdm": False})


def _on_replica(lm: Any, actor: Any) -> Any:
    """lm-eval's model, as if the replica were its own engine."""
    import ray

    config, single = ray.get(actor.config.remote()), copy(lm)
    single.data_parallel_size = 1
    single.model = SimpleNamespace(
        llm_engine=SimpleNamespace(vllm_config=config, model_config=config.model_config),
        generate=lambda *arguments, **options: ray.get(actor.generate.remote(*arguments, **options)),
    )
    return single
