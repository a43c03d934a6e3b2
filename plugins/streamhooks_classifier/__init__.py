"""Runs a Hugging Face classifier on each sentence. docs/plugins/classifier.md is its page."""

from streamhooks_classifier.plugin import Classifier

__all__ = ["Classifier"]
