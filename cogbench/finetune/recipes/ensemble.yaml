include: envent_data.yml
description: Adapters on four unlike encoders, which are trained and calibrated by proper scores.
encoder:
  - {name: sentence-transformers/all-mpnet-base-v2, trained_layers: 9, learning_rate: 7.0e-4}
  - {name: sentence-transformers/all-roberta-large-v1, epochs: 2}
  - {name: FacebookAI/roberta-large, dropped_layers: 6}
  - {name: cross-encoder/nli-deberta-v3-large, dropped_layers: 8}
objective: proper
auxiliary: emotion
adapter_rank: 16
trained_layers: 12
epochs: 3
batch_size: 16
learning_rate: 4.0e-4
head_learning_rate: 2.0e-3
calibrate: true
