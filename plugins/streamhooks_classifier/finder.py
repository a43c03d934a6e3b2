"""Finds the labels that apply to a text, with a model that all runs share."""

from __future__ import annotations

from typing import Any

import anyio

from streamhooks import ConfigError, LimitError
from streamhooks.policy import Hit, TextCache
from streamhooks_classifier.batching import Batcher, BatchFunction
from streamhooks_classifier.models import Row, load_model
from streamhooks_classifier.scoring import Scorer, scorer_for
from streamhooks_classifier.settings import Check

EXTRA = "classifier"
LONGEST_TEXT = 100_000

_MOST_REMEMBERED = 20_000


class LabelFinder:
    """`find` serves a `ModelScanner` for as long as `lifespan()` is open."""

    def __init__(self, check: Check) -> None:
        self._check = check
        self._thresholds = check.thresholds
        self._scorer: Scorer | None = None
        self._remembered: TextCache[dict[str, float]] = TextCache(_MOST_REMEMBERED)
        self._batcher = Batcher(self._load, batch_size=check.batch_size)
        self.lifespan = self._batcher.lifespan

    def _load(self) -> BatchFunction[Row, Any]:
        model = load_model(self._check.model, "text-classification", extra=EXTRA)
        self._scorer = scorer_for(model, self._check)
        self._remembered = TextCache(_MOST_REMEMBERED)  # the model's files may have changed
        return model.logits

    async def find(self, text: str) -> list[Hit]:
        """A hit on the whole text for each label that reaches its threshold, the highest first."""
        start, end = len(text) - len(text.lstrip()), len(text.rstrip())
        if start >= end:
            return []
        scores = await self.scores(text[start:end])
        return [
            Hit(label, start, end, scores[label])
            for label in sorted(scores, key=scores.__getitem__, reverse=True)
            if scores[label] >= self._thresholds[label]
        ]

    async def scores(self, text: str) -> dict[str, float]:
        """Each label's highest score in any window of the text."""
        if len(text) > LONGEST_TEXT:
            raise LimitError(f"the classifier takes at most {LONGEST_TEXT:,} characters at a time")
        # Each turn of a conversation screens its whole history again. The texts are not kept.
        key = self._remembered.key(text)
        scores = self._remembered.get(key) or await self._ask_model(text)
        self._remembered.put(key, scores)
        return scores

    async def _ask_model(self, text: str) -> dict[str, float]:
        if self._scorer is None:  # in shadow, a run goes on without it
            raise ConfigError(f"the model {self._check.model} has not been loaded")
        inputs = await anyio.to_thread.run_sync(self._scorer.inputs, text, abandon_on_cancel=True)
        outputs = await self._batcher.run_all([each.row for each in inputs])
        scores = dict.fromkeys(self._thresholds, 0.0)
        for each, logits in zip(inputs, outputs, strict=True):
            for label in each.labels:
                scores[label] = max(scores[label], self._scorer.score(logits, label))
        return scores
