"""Scoring and sampling on a transformers model: the prefix tree, its kernels, and decoding."""
