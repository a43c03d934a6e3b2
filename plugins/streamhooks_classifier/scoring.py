"""Turns a text into rows for a model, and the model's output into a score for each label."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from streamhooks import ConfigError
from streamhooks_classifier.models import Model, Row
from streamhooks_classifier.settings import Check

DEFAULT_HYPOTHESIS = "This text is about {}."


class Input(NamedTuple):
    """One window of a text, and the labels that the model's output for it speaks of."""

    row: Row
    labels: Sequence[str]


class TrainedLabels:
    """Scores labels that the model was trained on. One row gives them all."""

    def __init__(self, model: Model, labels: Sequence[str], multi_label: bool | None) -> None:
        self._model = model
        known = [label.casefold() for label in model.labels]
        for label in labels:
            if label.casefold() not in known:
                raise ConfigError(
                    f"the model has no label {label!r}; it has: {', '.join(model.labels)}"
                )
        self._outputs = {label: known.index(label.casefold()) for label in labels}
        if multi_label is None:
            multi_label = model.config.problem_type == "multi_label_classification"
        self._are_independent = multi_label or len(known) == 1

    def inputs(self, text: str) -> list[Input]:
        return [Input(row, list(self._outputs)) for row in windows(self._model, text)]

    def score(self, logits: Any, label: str) -> float:
        scores = logits.sigmoid() if self._are_independent else logits.softmax(-1)
        return float(scores[self._outputs[label]])


class ZeroShotLabels:
    """Scores any label, as the probability that the text entails a hypothesis made from it."""

    def __init__(self, model: Model, labels: Sequence[str], hypothesis: str) -> None:
        self._model = model
        # As in transformers' own pipeline, "neutral" is left out, so its thresholds carry over.
        self._outputs = [i for i, name in enumerate(model.labels) if name.lower() != "neutral"]
        if len(self._outputs) < 2:  # entailment against neutral alone
            self._outputs = list(range(len(model.labels)))
        self._outputs.sort(key=lambda i: not _is_entailment(model.labels[i]))
        self._hypotheses = {label: hypothesis.replace("{}", label) for label in labels}
        for label, sentence in self._hypotheses.items():
            with model.lock:
                length = len(model.tokenizer.tokenize(sentence))
            if length > model.window // 2:
                raise ConfigError(f"the label {label[:40]!r} fills over half of the model's window")

    def inputs(self, text: str) -> list[Input]:
        return [
            Input(row, [label])
            for label, hypothesis in self._hypotheses.items()
            for row in windows(self._model, text, hypothesis)
        ]

    def score(self, logits: Any, label: str) -> float:
        return float(logits[self._outputs].softmax(-1)[0])


Scorer = TrainedLabels | ZeroShotLabels


def scorer_for(model: Model, check: Check) -> Scorer:
    """A model with an entailment label is a zero-shot model."""
    if not model.tokenizer.is_fast:
        raise ConfigError(f"{check.model} needs a tokenizer.json, or long text would be cut short")
    if any(map(_is_entailment, model.labels)):
        if check.multi_label is not None:
            raise ConfigError(f"{check.model} is a zero-shot model, so it takes no multi_label")
        return ZeroShotLabels(model, [*check.labels], check.hypothesis or DEFAULT_HYPOTHESIS)
    if check.hypothesis is not None:
        raise ConfigError(f"{check.model} is not a zero-shot model, so it takes no hypothesis")
    return TrainedLabels(model, [*check.labels], check.multi_label)


def windows(model: Model, text: str, hypothesis: str | None = None) -> list[Row]:
    """Rows that hold all of `text` between them, and overlap by a quarter of the window."""
    with model.lock:
        encoded = model.tokenizer(
            text.encode(errors="replace").decode(),  # a tokenizer refuses half a surrogate pair
            hypothesis,
            truncation="only_first",
            max_length=model.window,
            stride=model.window // 4,
            return_overflowing_tokens=True,
            split_special_tokens=True,  # a "</s>" in the text is text
        )
    names = [name for name in model.tokenizer.model_input_names if name in encoded]
    return [{name: encoded[name][i] for name in names} for i in range(len(encoded["input_ids"]))]


def _is_entailment(label: str) -> bool:
    return label.lower().startswith("entail")
