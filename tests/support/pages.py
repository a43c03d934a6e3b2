"""Reads the docs."""

from markdown_it import MarkdownIt


def blocks(page):
    tokens = MarkdownIt().parse(page.read_text())
    return [(token.info, token.content) for token in tokens if token.type == "fence"]
