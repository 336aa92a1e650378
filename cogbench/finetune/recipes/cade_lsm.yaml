include: envent_data.yml
description: CADE-LSM as Zhou et al. 2025 published it.
encoder: microsoft/deberta-v3-large
architecture: per_statement
pooling: first
objective: lsm
epochs: 30
batch_size: 32
learning_rate: 5.0e-5
warmup: 0.1
group_by_length: false
select: mse
