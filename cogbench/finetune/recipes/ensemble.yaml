include: envent_data.yml
description: Adapters on four unlike encoders, which are trained and calibrated by proper scores.
encoder:
  - name: sentence-transformers/all-mpnet-base-v2@e8c3b32edf5434bc2275fc9bab85f82640a19130
    trained_layers: 9
    learning_rate: 7.0e-4
  - name: sentence-transformers/all-roberta-large-v1@cf74d8acd4f198de950bf004b262e6accfed5d2c
    epochs: 2
  - name: FacebookAI/roberta-large@722cf37b1afa9454edce342e7895e588b6ff1d59
    dropped_layers: 6
  - name: cross-encoder/nli-deberta-v3-large@bab4bc7178836f731dcfd18c06ca9def0a137712
    dropped_layers: 8
objective: proper
auxiliary: emotion
adapter_rank: 16
trained_layers: 12
epochs: 3
batch_size: 16
learning_rate: 4.0e-4
head_learning_rate: 2.0e-3
calibrate: true
