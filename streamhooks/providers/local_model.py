"""The blocking half of the local provider. Importing this imports torch."""

from __future__ import annotations

import inspect
import threading
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers

from streamhooks.errors import ConfigError, LimitError, ProviderError
from streamhooks.types.request import Request

DEFAULT_MAX_TOKENS = 512

_DECODING_CONTEXT_TOKENS = 4
_CACHE_NAMES = ("cache", "past_key_values", "cache_params")


def hide_loading_progress() -> None:
    """Hide the bar that is shown as weights are read, for the whole process.

    Downloads keep their bars.
    """
    logging: Any = transformers.logging
    if hasattr(logging, "set_tqdm_hook"):
        logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **{**kwargs, "disable": True}))


class LocalModel:
    """A tokenizer and a network, which all runs share. Hold `lock` while using either."""

    def __init__(self, name: str) -> None:
        source = name
        if name.startswith((".", "/", "~")):
            source = str(Path(name).expanduser())
            if not Path(source).is_dir():
                raise ConfigError(f"there is no model folder {name}")
        try:
            self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(
                source, trust_remote_code=False
            )
            # Most CPUs are slower in half precision than in full.
            self.network: Any = transformers.AutoModelForCausalLM.from_pretrained(
                source, dtype=torch.float32, trust_remote_code=False
            )
        except (OSError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise ProviderError(f"cannot load the model {name}: {cause}") from error
        accepted = inspect.signature(self.network.forward).parameters
        # transformers renamed this argument, and the output with it, in the course of version 5.
        self._cache_name = next((n for n in _CACHE_NAMES if n in accepted), "past_key_values")
        self._options = {"logits_to_keep": 1} if "logits_to_keep" in accepted else {}
        # One token at a time across runs: torch already uses every core for each.
        self.lock = threading.Lock()

    def forward(self, tokens: list[int], cache: Any) -> tuple[Any, Any]:
        """Return the scores for the next token, and the cache that now includes `tokens`."""
        options = {self._cache_name: cache, **self._options}
        output = self.network(input_ids=torch.tensor([tokens]), use_cache=True, **options)
        return output.logits[:, -1, :], output.get(self._cache_name)

    def prompt(self, messages: list[dict[str, Any]]) -> str:
        if not self.tokenizer.chat_template:
            return "".join(f"{message['content']}\n\n" for message in messages)
        return str(
            self.tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        )

    def end_tokens(self) -> set[int]:
        configured = self.network.generation_config.eos_token_id
        tokens = configured if isinstance(configured, list) else [configured]
        return {token for token in (*tokens, self.tokenizer.eos_token_id) if token is not None}


class _Mark(NamedTuple):
    """A place in a generation."""

    length: int
    context_start: int
    decoded_end: int


class Generation:
    """One reply, computed a token at a time. Call `next_text` until `finish_reason` is set."""

    def __init__(
        self, model: LocalModel, messages: list[dict[str, Any]], prefill: str, request: Request
    ) -> None:
        self._model = model
        self._request = request
        with model.lock:
            prompt = model.prompt(messages) + prefill
            self._tokens: list[int] = model.tokenizer.encode(
                prompt, add_special_tokens=not model.tokenizer.chat_template
            )
        self.input_tokens = len(self._tokens)
        self.output_tokens = 0
        self.finish_reason: str | None = None
        context = getattr(model.network.config, "max_position_embeddings", None) or 2**31
        if self.input_tokens >= context:
            raise LimitError(
                f"the prompt has {self.input_tokens} tokens; the model takes {context}"
            )
        self._max_output_tokens = min(
            request.max_tokens or DEFAULT_MAX_TOKENS, context - self.input_tokens
        )
        self._end_tokens = model.end_tokens()
        self._cache: Any = None
        self._refused: defaultdict[int, list[int]] = defaultdict(list)  # tokens, by their place
        self._random = torch.Generator()
        self._random.manual_seed(self._random.seed() if request.seed is None else request.seed)
        # Text is decoded with a few tokens before it, which decide on spaces and broken characters.
        self._context_start = max(self.input_tokens - _DECODING_CONTEXT_TOKENS, 0)
        self._decoded_end = self.input_tokens
        # Some templates open the reasoning themselves, so the model only ever closes it.
        self._think_tag = "<think>" if prompt.rstrip().endswith("<think>") else ""

    def next_text(self) -> str:
        """Compute one token, and return the text that it adds, which may be empty."""
        with self._model.lock, torch.inference_mode():
            unseen = self._tokens if self._cache is None else self._tokens[-1:]
            scores, self._cache = self._model.forward(unseen, self._cache)
            token = self._choose_token(scores)
            self.output_tokens += 1
            if token in self._end_tokens:
                self.finish_reason = "stop"
            else:
                self._tokens.append(token)
                if self.output_tokens >= self._max_output_tokens:
                    self.finish_reason = "length"
            text = self._think_tag + self._new_text()
            self._think_tag = ""
            return text

    def mark(self) -> _Mark:
        return _Mark(len(self._tokens), self._context_start, self._decoded_end)

    def choose_again(self, mark: _Mark) -> None:
        """Go back to a mark, and refuse the token that followed it.

        The tokens that are taken back still count, so `max_tokens` bounds the work.
        """
        length, self._context_start, self._decoded_end = mark
        for place in [place for place in self._refused if place > length]:
            del self._refused[place]
        self._refused[length] += self._tokens[length : length + 1]
        del self._tokens[length:]
        self._cache = None  # not every kind of cache can be cut short

    def _choose_token(self, scores: Any) -> int:
        """Sample a token. Settings that the request leaves out are the model's own defaults."""
        request = self._request
        defaults = self._model.network.generation_config
        tokens: Any = torch.tensor([self._tokens])
        scores = self._with_penalties(scores, tokens)
        if refused := self._refused.get(len(self._tokens)):
            scores[0, refused] = -torch.inf
        temperature = self._temperature()
        if not temperature:
            return int(scores.argmax())
        scores = scores / temperature
        if top_k := request.top_k or defaults.top_k:
            scores = transformers.TopKLogitsWarper(top_k)(tokens, scores)
        top_p = defaults.top_p if request.top_p is None else request.top_p
        if top_p is not None:
            scores = transformers.TopPLogitsWarper(top_p)(tokens, scores)
        return int(torch.multinomial(scores.softmax(-1), 1, generator=self._random))

    def _with_penalties(self, scores: Any, tokens: Any) -> Any:
        request = self._request
        repetition_penalty = self._model.network.generation_config.repetition_penalty
        if repetition_penalty and repetition_penalty != 1:
            penalise = transformers.RepetitionPenaltyLogitsProcessor(repetition_penalty)
            scores = penalise(tokens, scores)
        if request.presence_penalty or request.frequency_penalty:
            counts = torch.bincount(tokens[0, self.input_tokens :], minlength=scores.shape[-1])
            scores = scores - counts * (request.frequency_penalty or 0)
            scores = scores - (counts > 0) * (request.presence_penalty or 0)
        return scores

    def _temperature(self) -> float:
        """Zero means to take the likeliest token."""
        if self._request.temperature is not None:
            return self._request.temperature
        defaults = self._model.network.generation_config
        if not defaults.do_sample:
            return 0
        return defaults.temperature or 1

    def _new_text(self) -> str:
        known = self._decode(self._tokens[self._context_start : self._decoded_end])
        full = self._decode(self._tokens[self._context_start :])
        if full.endswith("\ufffd") and self.finish_reason is None:
            return ""  # the rest of the character is in the next token
        self._context_start = self._decoded_end
        self._decoded_end = len(self._tokens)
        return full[len(known) :]

    def _decode(self, tokens: list[int]) -> str:
        text = self._model.tokenizer.decode(
            tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        return str(text)
