"""The cross-validated experiments of Hofmann et al. 2021, on the encoders' training loop."""
