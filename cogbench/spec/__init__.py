"""The task YAML: its schema, how it is loaded, and its errors."""
