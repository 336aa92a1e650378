include: envent_data.yml
description: An adapter for SmolLM2-135M-Instruct, which a CPU can train.
language_model: HuggingFaceTB/SmolLM2-135M-Instruct
objective: proper
adapter_rank: 16
trained_layers: 20
epochs: 1
batch_size: 4
learning_rate: 5.0e-4
warmup: 0.02
