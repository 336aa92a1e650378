"""From people's files to rows, and from rows to safe files. Nothing here knows what a rating is."""
