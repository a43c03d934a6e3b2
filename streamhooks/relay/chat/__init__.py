"""Relays OpenAI's Chat Completions."""
