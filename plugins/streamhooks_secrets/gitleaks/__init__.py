"""Finds the secrets that a gitleaks.toml describes."""
