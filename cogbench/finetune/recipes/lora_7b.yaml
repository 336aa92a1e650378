include: envent_data.yml
description: An adapter for a 7B model on one GPU.
language_model: Qwen/Qwen2.5-7B-Instruct
objective: proper
adapter_rank: 16
dtype: bfloat16
gradient_checkpointing: true
tokens_per_pass: 4096
epochs: 2
batch_size: 8
learning_rate: 2.0e-4
warmup: 0.05
