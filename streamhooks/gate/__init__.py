"""Decides what of a reply is released, when, and in what form."""
