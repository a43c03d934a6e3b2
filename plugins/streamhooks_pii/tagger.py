"""Runs a token-classification model over texts, and says which words it takes for entities."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import regex

from streamhooks import ConfigError
from streamhooks_classifier.models import Model, Row
from streamhooks_pii.labels import Role, role_of

# These models are trained on sentences, and are both slower and worse on a row of 512 tokens.
_WINDOW = 160
_LEAST_SCORE = 0.05
#: The score from which a word is taken to have a role.
LIKELY = 0.5

_WORD = regex.compile(r"[\p{Han}\p{Hiragana}]|[[\p{L}\p{M}]--[\p{Han}\p{Hiragana}]]+|\d+", regex.V1)
# Not code, a path or a host's name.
_PROSE_WORD = regex.compile(r"`[^`]{1,200}`(*SKIP)(*FAIL)|(?<![\w./@])\p{L}++(?![\w(/@=]|\.\w)")
_NEEDED_ROLES: dict[str, set[Role]] = {"name": {"name"}, "address": {"address", "place"}}


@dataclass(frozen=True, slots=True)
class Word:
    """A word that may be part of an entity, with the model's probability for each role."""

    start: int
    end: int
    scores: dict[Role, float]

    def score(self, *roles: Role) -> float:
        return sum(self.scores.get(role, 0.0) for role in roles or self.scores)


Tag: TypeAlias = Callable[[list[str]], list[list[Word]]]


@dataclass(frozen=True, slots=True)
class _Window:
    """One row of a text. It answers for the tokens in `own`, and has the others as context."""

    row: Row
    offsets: list[tuple[int, int]]
    own: range


class Tagger:
    """Raises `ConfigError` unless `model`, which the user calls `name`, can find all `kinds`."""

    def __init__(self, model: Model, name: str, kinds: Collection[str]) -> None:
        self._model = model
        self._roles = [role_of(label) for label in model.labels]
        for kind in kinds:
            if not _NEEDED_ROLES[kind] & set(self._roles):
                example = "PER or GIVENNAME" if kind == "name" else "LOC or STREET"
                raise ConfigError(
                    f"the model {name} has no label for the kind {kind!r}, such as {example}; "
                    f"its labels are {', '.join(model.labels)}"
                )
        if not model.tokenizer.is_fast:
            raise ConfigError(f"the tokenizer of the model {name} cannot say where its tokens are")

    def __call__(self, texts: list[str]) -> list[list[Word]]:
        with self._model.lock:
            windows = [list(self._windows(self._recased(text))) for text in texts]
        logits = iter(self._model.logits([window.row for each in windows for window in each]))
        return [
            self._words(text, [(window, next(logits)) for window in each])
            for text, each in zip(texts, windows, strict=True)
        ]

    def _recased(self, text: str) -> str:
        """Give a text that is all in one case the capitals by which a model knows names.

        A word gets one if the model's vocabulary knows it better that way, or hardly at all.
        """
        if not _ignores_case(text):
            return text
        return _PROSE_WORD.sub(lambda word: self._likely_spelling(word[0]), text)

    def _likely_spelling(self, word: str) -> str:
        lower, capital = word.lower(), word.capitalize()
        if not len(word) == len(lower) == len(capital):
            return word  # offsets must not move
        lower_tokens, capital_tokens = (
            len(self._model.tokenizer.tokenize(f" {spelling}")) for spelling in (lower, capital)
        )
        if lower_tokens > 1 and capital_tokens <= lower_tokens:
            return capital
        return lower

    def _windows(self, text: str) -> Iterator[_Window]:
        """Cut a text into rows that overlap, so that every token has context on both sides."""
        tokenizer = self._model.tokenizer
        whole = tokenizer(
            text,
            return_offsets_mapping=True,
            split_special_tokens=True,  # a "[SEP]" in the text is text
            truncation=False,
            verbose=False,
        )
        offsets = whole.pop("offset_mapping")
        inner = [index for index, part in enumerate(whole.sequence_ids()) if part is not None]
        if not inner:
            return
        first, last = inner[0], inner[-1] + 1
        size = min(self._model.window, _WINDOW) - (len(offsets) - len(inner))
        margin = size // 8
        position = first
        while position < last:
            start = max(position - margin, first)
            end = min(start + size, last)
            own_end = last if end == last else end - margin
            indices = [*range(first), *range(start, end), *range(last, len(offsets))]
            yield _Window(
                {key: [values[index] for index in indices] for key, values in whole.items()},
                [offsets[index] for index in indices],
                range(first + position - start, first + own_end - start),
            )
            position = own_end

    def _words(self, text: str, answers: Sequence[tuple[_Window, Any]]) -> list[Word]:
        """A word has the label of its first token, which is the one that models are trained on."""
        tokens: list[tuple[int, list[float]]] = []
        for window, logits in answers:
            probabilities = logits.softmax(-1).tolist()
            tokens += [(window.offsets[index][1], probabilities[index]) for index in window.own]
        words = []
        index = 0
        for match in _WORD.finditer(text):
            while index < len(tokens) and tokens[index][0] <= match.start():
                index += 1
            if index == len(tokens):
                break
            word = Word(match.start(), match.end(), self._by_role(tokens[index][1]))
            if word.score() >= _LEAST_SCORE:
                words.append(word)
        return words

    def _by_role(self, probabilities: list[float]) -> dict[Role, float]:
        scores: dict[Role, float] = {}
        for role, probability in zip(self._roles, probabilities, strict=True):
            if role is not None:
                scores[role] = scores.get(role, 0.0) + probability
        return scores


def _ignores_case(text: str) -> bool:
    if " " not in text:
        return False  # a lone word is more often a value in JSON than a name
    letters = regex.sub(r"\bI\b", "", text)
    if letters.islower() or letters.isupper():
        return True
    # A phone supplies the first capital. Who also ends the sentence has given names theirs.
    is_careful = regex.search(r"[.!?:]\W{0,3}$", text) and "name is" not in text
    return letters[1:].islower() and not is_careful
