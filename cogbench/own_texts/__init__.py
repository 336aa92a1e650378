"""Rating a user's own texts: from a table of them, through an ordinary run, to a table for analysis."""
