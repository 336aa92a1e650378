include: envent_data.yml
description: Our recipe, an ensemble that is trained and calibrated by proper scores.
encoder: [FacebookAI/roberta-large, sentence-transformers/all-mpnet-base-v2]
objective: proper
auxiliary: emotion
epochs: 3
batch_size: 16
learning_rate: 4.0e-5
head_learning_rate: 1.0e-3
trained_layers: 12
calibrate: true
