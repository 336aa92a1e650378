"""From the rows of a study's tables to a Survey, or to Predictions."""
