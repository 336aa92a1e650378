include: envent_data.yml
description: CADE-LSM's objective, in one pass of a small encoder.
encoder: sentence-transformers/all-MiniLM-L6-v2
epochs: 5
learning_rate: 1.0e-4
head_learning_rate: 2.0e-3
trained_layers: 12
objective: lsm
