"""Pinned downloads, and reading people's tables into a Survey or Predictions."""
