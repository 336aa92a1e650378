"""A run of one task on one model: its settings, its batches, its journal, and sharing out the work."""
