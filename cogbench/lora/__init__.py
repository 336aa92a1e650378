"""Fine-tuning a causal language model on ratings, with the prompts and the engine that evaluate it."""
