include: envent_data.yml
description: The model that ships with cogbench. It is a small adapter on one public encoder.
encoder: sentence-transformers/all-mpnet-base-v2@e8c3b32edf5434bc2275fc9bab85f82640a19130
objective: proper
auxiliary: emotion
adapter_rank: 16
trained_layers: 9
epochs: 3
batch_size: 16
learning_rate: 7.0e-4
head_learning_rate: 3.0e-3
calibrate: true
