"""Reads what a tool call does: the files that it edits and the commands that it runs."""
