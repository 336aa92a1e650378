"""Fine-tuned encoders: recipes, objectives, one training loop, and checkpoints."""
