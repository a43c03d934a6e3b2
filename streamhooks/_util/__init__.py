"""Plumbing that knows nothing of models, streams or plugins."""
