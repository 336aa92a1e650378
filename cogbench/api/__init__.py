"""The functions at the top of the package: `predict`, `score`, `compare`, `calibrate` and `report`.

The commands of the same names call them, except `cogbench predict`, which rates texts that belong to no task.
"""
