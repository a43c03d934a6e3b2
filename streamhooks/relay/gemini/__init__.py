"""Relays Gemini's generateContent."""
