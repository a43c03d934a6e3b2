"""Loads a Hugging Face model that labels texts or tokens, and runs it.

Everything here blocks, so it belongs in a `Batcher`. torch is imported only when a model is loaded.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal
from weakref import WeakValueDictionary

from streamhooks import ConfigError

Task = Literal["text-classification", "token-classification"]

#: One input of the network, unpadded: `input_ids` and whatever else the tokenizer gives with them.
Row = Mapping[str, Sequence[int]]

_LONGEST_WINDOW = 512  # attention takes quadratic time, and few classifiers are trained on more
_MOST_TOKENS_IN_A_PASS = 2048
_MOST_PADDING = 1.3  # the longest row of a pass, as a multiple of the shortest

# Plugins that name the same model share its weights. transformers cannot load in two threads.
_loaded: WeakValueDictionary[tuple[str, Task], Model] = WeakValueDictionary()
_loading = threading.Lock()


def require_extra(extra: str) -> None:
    """Raises `ConfigError` if the libraries are missing. It is quick enough for a constructor."""
    if not (find_spec("torch") and find_spec("transformers")):
        raise _missing_extra(extra)


def load_model(name: str, task: Task, *, extra: str) -> Model:
    """Load a model by its name on the hub or from a folder. Code that comes with it is not run.

    Raises `ConfigError` for whatever is wrong. `extra` is what the user is told to install.
    """
    require_extra(extra)
    source = name
    if name.startswith((".", "/", "~")):
        source = str(Path(name).expanduser().resolve())
        if not Path(source).is_dir():
            raise ConfigError(f"there is no model folder {name}")
    with _loading:
        if (model := _loaded.get((source, task))) is None:
            model = _loaded[source, task] = _read_model(source, task, extra)
        return model


class Model:
    """A tokenizer and a network. Plugins may share one, so hold `lock` while using `tokenizer`."""

    def __init__(self, tokenizer: Any, network: Any) -> None:
        self.tokenizer = tokenizer
        self.lock = threading.RLock()
        self._network = network
        self._running = threading.Lock()  # one pass at a time: torch uses every core for each
        config = network.config
        #: The names of the network's outputs, in order.
        self.labels: list[str] = [config.id2label[i] for i in range(config.num_labels)]
        #: The most tokens in a row, special ones included.
        self.window: int = min(tokenizer.model_max_length, _LONGEST_WINDOW)
        if (positions := getattr(config, "max_position_embeddings", 0)) > 0:
            self.window = min(self.window, positions)
        self._can_pad = tokenizer.pad_token_id is not None and config.pad_token_id is not None

    @property
    def config(self) -> Any:
        return self._network.config

    def logits(self, rows: Sequence[Row]) -> list[Any]:
        """A tensor for each row: `[labels]` for a text, or `[tokens, labels]` for its tokens."""
        import torch

        results: list[Any] = [None] * len(rows)
        lengths = [len(row["input_ids"]) for row in rows]
        for group in self._passes(lengths):
            with self._running, torch.inference_mode():
                output = self._network(**self._tensors([rows[i] for i in group])).logits
            for index, logits in zip(group, output, strict=True):
                results[index] = logits[: lengths[index]] if logits.dim() == 2 else logits
                if not results[index].isfinite().all():  # NaN is below every threshold
                    raise ArithmeticError("the model's output is not a number")
        return results

    def _passes(self, lengths: list[int]) -> Iterator[list[int]]:
        """Group the rows by length, since padding costs as much as text does."""
        group: list[int] = []
        for index in sorted(range(len(lengths)), key=lengths.__getitem__):
            if group and not (
                self._can_pad
                and lengths[index] <= lengths[group[0]] * _MOST_PADDING
                and lengths[index] * (len(group) + 1) <= _MOST_TOKENS_IN_A_PASS
            ):
                yield group
                group = []
            group.append(index)
        if group:
            yield group

    def _tensors(self, rows: list[Row]) -> Any:
        names = self.tokenizer.model_input_names
        inputs = [{name: list(row[name]) for name in names if name in row} for row in rows]
        return self.tokenizer.pad(
            inputs, padding=len(rows) > 1, padding_side="right", return_tensors="pt", verbose=False
        )


def _read_model(source: str, task: Task, extra: str) -> Model:
    try:
        import torch
        import transformers
    except ImportError as error:
        raise _missing_extra(extra) from error

    _hide_loading_progress(transformers.logging)
    loader: Any = transformers.AutoModelForSequenceClassification
    if task == "token-classification":
        loader = transformers.AutoModelForTokenClassification
    try:
        # Most CPUs are slower in half precision than in full.
        network, report = loader.from_pretrained(
            source, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    except Exception as error:  # the hub, each file format and each tokenizer have their own
        cause = str(error).strip().partition("\n")[0]
        raise ConfigError(
            f"cannot load the model {source}: {cause} (name a folder that holds a model, or "
            "install one from the Hugging Face hub with: hf download OWNER/NAME)"
        ) from error
    # transformers makes up what a model's files lack, and such a model would answer at random.
    if report["missing_keys"] or not _is_for(task, network):
        raise ConfigError(f"the model {source} was not trained for {task}")
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise ConfigError(f"the model {source} lacks the files of its tokenizer")
    return Model(tokenizer, network.eval())


def _is_for(task: Task, network: Any) -> bool:
    """The two kinds of head may have weights of the same names and shapes."""
    other = "ForTokenClassification"
    if task == "token-classification":
        other = "ForSequenceClassification"
    return not any(name.endswith(other) for name in network.config.architectures or ())


def _hide_loading_progress(logging: Any) -> None:
    """Hide the bar that is shown as weights are read. Downloads keep theirs."""
    if hasattr(logging, "set_tqdm_hook"):
        logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **{**kwargs, "disable": True}))


def _missing_extra(extra: str) -> ConfigError:
    return ConfigError(
        f"it needs the {extra!r} extra: in a clone of streamhooks, run pip install '.[{extra}]'"
    )
