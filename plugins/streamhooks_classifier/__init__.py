"""Runs a Hugging Face classifier on each sentence. docs/plugins/classifier.md is its page."""
