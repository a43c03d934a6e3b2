"""The classifier plugin."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack
from typing import Any

from streamhooks import Delta, Passage, hookimpl
from streamhooks.policy import ModelScanner, Policy, merge_answers, sliceable
from streamhooks_classifier.finder import EXTRA, LabelFinder
from streamhooks_classifier.models import require_extra
from streamhooks_classifier.settings import Check, read_checks

State = dict[str, Any]


class Classifier:
    """Holds each sentence until a Hugging Face model has found none of `labels` in it.

        Classifier("unitary/toxic-bert", {"insult": 0.7, "threat": 0.3}, action="stop")

    `model` is a text-classification or zero-shot model, by its name on the hub or its folder.
    `labels` is a list, or gives each label its threshold. The other settings are `threshold`,
    `hypothesis`, `multi_label`, `batch_size` and `every`, and `on`, `action`, `correction` and
    `replacement` as in `Policy`. For several classifiers, give the settings of each in `checks`.
    Those outside of `checks` are then their defaults.
    """

    returns_pending = True

    def __init__(
        self,
        model: str | None = None,
        labels: Any = None,
        *,
        checks: Sequence[Mapping[str, Any]] = (),
        name: str | None = None,
        **settings: Any,
    ) -> None:
        require_extra(EXTRA)
        given = {"model": model, "labels": labels}
        settings |= {key: value for key, value in given.items() if value is not None}
        self.name = name
        self._finders: list[LabelFinder] = []
        self._policies: list[Policy] = []
        for check in read_checks(settings, checks):
            self._add(check)
        self.screens = {place for policy in self._policies for place in policy.screens}

    def _add(self, check: Check) -> None:
        finder = LabelFinder(check)
        policy = Policy(
            ModelScanner(finder.find, every=check.every),
            on=check.on,
            action=check.action,
            correction=check.correction,
            replacement=check.replacement,
        )
        self._finders.append(finder)
        self._policies.append(policy)

    @hookimpl
    async def lifespan(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for finder in self._finders:
                await stack.enter_async_context(finder.lifespan())
            yield

    @hookimpl
    @sliceable
    def stream_delta(self, delta: Delta, state: State) -> Any:
        return merge_answers(policy.stream_delta(delta, state) for policy in self._policies)

    @hookimpl
    def stream_passage_end(self, passage: Passage, state: State) -> Any:
        return merge_answers(policy.stream_passage_end(passage, state) for policy in self._policies)
