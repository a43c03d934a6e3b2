"""Scanners and views as a plugin's author would write them, with public names only."""

import re

from streamhooks.policy import Hit, Piece


class Word:
    """Finds a literal, and holds the longest ending that may become it."""

    def __init__(self, word, score=None):
        self.word, self.score = word, score

    def scan(self):
        return _WordScan(self.word, self.score)


class _WordScan:
    def __init__(self, word, score):
        self.word, self.score = word, score
        self.safe, self.text = 0, ""

    def feed(self, text):
        self.text += text
        hits = []
        while (start := self.text.find(self.word, self.safe)) >= 0:
            self.safe = start + len(self.word)
            hits.append(Hit("word", start, self.safe, self.score))
        while not self.word.startswith(self.text[self.safe :]):
            self.safe += 1
        return hits

    def finish(self):
        return []


class AtTheEnd:
    """Holds all of a text, and then lets `re` find the patterns in it."""

    def __init__(self, patterns):
        self.patterns = patterns

    def scan(self):
        return _WholeScan(self.patterns)


class _WholeScan:
    safe = 0

    def __init__(self, patterns):
        self.patterns, self.text = patterns, ""

    def feed(self, text):
        self.text += text

    def finish(self):
        found = (match for pattern in self.patterns for match in re.finditer(pattern, self.text))
        return [Hit("pattern", *match.span()) for match in found]


class Rewritten:
    """A view in which each character that `table` has stands for that text."""

    def __init__(self, table):
        self.table = table

    def reader(self):
        return _RewritingReader(self.table)


class _RewritingReader:
    def __init__(self, table):
        self.table, self.safe = table, 0

    def feed(self, text):
        for character in text:
            self.safe += 1
            yield Piece(self.table.get(character, character), self.safe - 1, self.safe)

    def finish(self):
        return []
