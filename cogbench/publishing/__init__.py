"""Result bundles that others can check, the papers' reported figures, and the ranking of both."""
