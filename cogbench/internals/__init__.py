"""Every use of another library's private parts, in one module for each library.

tests/internals holds each module against its library, and names what has changed after an upgrade.
"""
