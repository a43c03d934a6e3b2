"""Makes the names of people out of the words that a model tagged."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import regex

from streamhooks.policy import Hit
from streamhooks_pii.tagger import LIKELY, Tag, Word

_TITLES = "mr|mrs|ms|miss|mx|dr|prof|sir|herr|frau|mme|sra?"
# A model often takes one of these for the first word of the name that follows.
_LEAD_WORD = regex.compile(rf"(?i){_TITLES}|hi|hello|hey|dear|thanks|ask|tell|call|meet|contact|im")
# These two are matched backwards. After the first, even a company or a town is a person.
_INTRODUCTION = regex.compile(
    rf"(?ri)\b(?:(?:{_TITLES})\.?|(?:my|his|her|first|last|full) name(?: is|'s|:)|surname(?: is|:)?"
    r"|(?:hi|hello|hey|dear),?|thanks,|thank you,|regards,|(?:customer|recipient|attn)\**:)"
    r"[ *]{1,4}"
)
_HINT = regex.compile(r"(?ri)\b(?:i am|i['\u2019]?m|this is|call me|named) ")
# What may stand between two words of one name: a hyphen, an initial or a particle, for instance.
_WITHIN_NAME = regex.compile(
    r"[-'\u2019\u00b7]|(?:(?<=\b\p{L})\.)?[*_\p{Cf}]{0,4}\p{Zs}?[*_]{0,3}(?:\p{Lu}\.? ){0,2}"
    r"(?:(?:van|von|de|der|den|del|da|dos|di|du|la|le|bin|ibn|al|el)[ -]){0,2}"
)
_COMPANY = regex.compile(r"(?i)(?:,| &)? (?:inc|ltd|llc|llp|plc|gmbh|corp|co|sons)\b(?!-)")
_NEUTRAL_ENDING = " said so."


def find_names(text: str, words: Sequence[Word], threshold: float) -> Iterator[Hit]:
    """A name is a run of tagged words, of which one at least is surely a person's."""
    for run in _runs(text, words, threshold):
        start, end = run[0].start, run[-1].end
        if end - start < 2 or _COMPANY.match(text, end):
            continue
        score = _name_score(run)
        if _INTRODUCTION.match(text, 0, start):
            score = max(word.score() for word in run)
        needed = threshold / 2 if _HINT.match(text, 0, start) else threshold
        if score >= needed:
            yield Hit("name", start, end, min(score, 1.0))


def tag_with_second_look(tag: Tag, threshold: float, texts: list[str]) -> list[list[Word]]:
    """Tag the texts, and ask again about what may be a full name, in a sentence of its own.

    After "ship it to", a model that was trained on news takes any name for a town.
    """
    tagged = tag(texts)
    doubts = [
        (number, run, phrase)
        for number, text in enumerate(texts)
        for run in _runs(text, tagged[number], threshold)
        if " " in (phrase := text[run[0].start : run[-1].end])
        if len(run) <= 3 and _name_score(run) < threshold
    ]
    answers = tag([phrase + _NEUTRAL_ENDING for _, _, phrase in doubts])
    by_start = [{word.start: word for word in words} for words in tagged]
    for (number, run, phrase), answer in zip(doubts, answers, strict=True):
        scores = [word.score("name") for word in answer if word.end <= len(phrase)]
        if len(scores) >= len(run) and min(scores) >= threshold:
            for word in run:
                revised = replace(word, scores={**word.scores, "name": min(scores)})
                by_start[number][word.start] = revised
    return [list(words.values()) for words in by_start]


def _name_score(run: Sequence[Word]) -> float:
    return max(word.score("name") for word in run)


def _runs(text: str, words: Sequence[Word], threshold: float) -> Iterator[list[Word]]:
    """Models often give the two halves of a rare name different labels, so any label will do."""
    run: list[Word] = []
    for word in words:
        spelling = text[word.start : word.end]
        is_entity = word.score() >= min(threshold, LIKELY)
        if not is_entity or spelling.isdigit() or _LEAD_WORD.fullmatch(spelling):
            continue
        if run and not _WITHIN_NAME.fullmatch(text, run[-1].end, word.start):
            yield run
            run = []
        run.append(word)
    if run:
        yield run
