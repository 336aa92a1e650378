"""Two operations on any model: score these answers, and sample n replies."""
