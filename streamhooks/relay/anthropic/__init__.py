"""Relays Anthropic's Messages."""
