"""Metrics and baselines: pure functions of a Survey and Predictions."""
