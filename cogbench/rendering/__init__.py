"""Rendering: tables, figures, and the two pages that hold them."""
