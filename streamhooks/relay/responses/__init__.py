"""Relays OpenAI's Responses."""
