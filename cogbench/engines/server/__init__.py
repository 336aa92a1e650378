"""Replies from a server: its protocol, what each kind of server understands, and retries."""
