"""The annotation strategies of Hofmann et al. 2021: emotion corpora, rules, agreement and cross-validation."""
