"""The pii plugin."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Any, Literal, get_args

from streamhooks import (
    ConfigError,
    Delta,
    Detector,
    Guard,
    Hold,
    Message,
    Passage,
    Replace,
    Request,
    ToolCall,
    Verdict,
    hookimpl,
)
from streamhooks.matching import Match, Matcher
from streamhooks.policy import Pacer, Place, Policy, merge_answers, scan_passage, sliceable
from streamhooks_pii.masking import Masking, pattern_finder
from streamhooks_pii.numbering import PLACEHOLDER
from streamhooks_pii.spans import Work
from streamhooks_pii.vault import Vault, new_cache

if TYPE_CHECKING:
    from streamhooks_pii.finder import Finder

Kind = Literal["email", "phone", "card", "iban", "ssn", "ip", "national_id", "name", "address"]
_KINDS = get_args(Kind)
_DEFAULT_KINDS: tuple[Kind, ...] = ("email", "phone", "card", "iban", "ssn", "ip")
_MODEL_KINDS = ("address", "name")
_DEFAULT_MODEL = "dslim/distilbert-NER"
State = dict[str, Any]

_NEEDS_EXTRA = "it needs the '{0}' extra: in a clone of streamhooks, run pip install '.[{0}]'"


class Pii:
    """Redacts personal data in a reply, and retries a tool call that holds some.

    With `mask`, the model gets placeholders for what the request holds, and they turn back into
    the values in its text and in the arguments that a tool's handler gets.

    The kinds "name" and "address" are found by `model`, a token-classification model on the
    Hugging Face hub or in a folder. A name counts from a probability of `threshold` on.
    """

    def __init__(
        self,
        *,
        kinds: Kind | Sequence[Kind] = _DEFAULT_KINDS,
        region: str = "US",
        mask: bool = False,
        allow: str | Sequence[str] = (),
        on: Place | Sequence[Place] = ("text", "reasoning", "tool_input"),
        action: Literal["redact", "retry", "stop", "warn"] = "redact",
        correction: str = "Leave out personal data, such as contact details and account numbers.",
        normalize: bool = True,
        model: str | None = None,
        threshold: float = 0.9,
    ) -> None:
        wanted: set[str] = {kinds} if isinstance(kinds, str) else set(kinds)
        if not wanted or not wanted <= set(_KINDS):
            raise ConfigError(f"kinds takes one or more of {', '.join(_KINDS)}")
        if not 0 < threshold <= 1:
            raise ConfigError(f"threshold is above 0 and at most 1, not {threshold!r}")
        allowed = {value.lower() for value in ([allow] if isinstance(allow, str) else allow)}
        options: dict[str, Any] = {"on": on, "action": action, "correction": correction}

        detectors = _detectors(wanted, region)
        guard = None
        if detectors:
            guard = Guard(
                detectors,
                validate=lambda text: text.lower() not in allowed,
                avoid_match=False,  # an address with one letter changed is a leak too
                normalize=normalize,
                **options,
            )
        self._policies: list[Policy] = [] if guard is None else [guard]

        self._finder: Finder | None = None
        if model_kinds := [kind for kind in _MODEL_KINDS if kind in wanted]:
            # These take half a second to import, which the other kinds need not pay.
            from streamhooks_pii import finder, model_policies

            self._finder = finder.Finder(model or _DEFAULT_MODEL, model_kinds, threshold, allowed)
            self._policies += model_policies.model_policies(self._finder, model_kinds, **options)
        elif model is not None:
            raise ConfigError("model has no use unless kinds has name or address")
        self.screens = self._policies[0].screens
        self.cache_screening = type(self) is Pii and self._finder is None
        self.returns_pending = self._finder is not None

        self._find_patterns = pattern_finder(guard, detectors) if mask else None
        self._cache = new_cache()
        self._placeholders = Matcher([PLACEHOLDER])

    @hookimpl
    def lifespan(self) -> AbstractAsyncContextManager[None] | None:
        return None if self._finder is None else self._finder.lifespan()

    @hookimpl(trylast=True)  # after the plugins that add to the request
    @Pacer.hook
    def stream_request(self, request: Request, run_state: State) -> Work[Any]:
        if self._find_patterns is None:
            return None
        if "masking" not in run_state:
            run_state["masking"] = Masking(request, self._find_patterns, self._finder, self._cache)
        return (yield from run_state["masking"].mask(request))

    @hookimpl
    @sliceable
    def stream_delta(self, delta: Delta, state: State, run_state: State) -> Any:
        if len(self._policies) == 1 and "masking" not in run_state:  # so there is nothing to merge
            return self._policies[0].stream_delta(delta, state)
        answers = [policy.stream_delta(delta, state) for policy in self._policies]
        # Placeholders are not restored in reasoning, which would lose its signature.
        if "masking" in run_state and delta.type == "text" and run_state["masking"].vault.values:
            if "placeholders" not in state:
                state["placeholders"] = scan_passage(self._placeholders, delta)
            scan = state["placeholders"]
            restored = _restored(scan.feed(delta.text), run_state["masking"].vault)
            answers.append([*restored, Hold(scan.safe)])
        return merge_answers(answers)

    @hookimpl
    def stream_passage_end(self, passage: Passage, state: State) -> Any:
        """A placeholder ends in a bracket, so none is still undecided here."""
        return merge_answers(policy.stream_passage_end(passage, state) for policy in self._policies)

    @hookimpl(tryfirst=True)  # so that other plugins judge the real values
    def tool_call(self, call: ToolCall, run_state: State) -> ToolCall | None:
        if "masking" not in run_state:
            return None
        message = Message(role="assistant", content=(call,))
        return message.map_text(run_state["masking"].vault.restore).tool_calls[0]


def _detectors(kinds: set[str], region: str) -> list[Detector]:
    if kinds <= set(_MODEL_KINDS):
        return []
    try:
        from streamhooks_pii.detectors import detectors
    except ModuleNotFoundError:
        extra = "pii" if kinds.isdisjoint(_MODEL_KINDS) else "names"  # which includes the other
        raise ConfigError(_NEEDS_EXTRA.format(extra)) from None
    return [detector for detector in detectors(region.upper()) if detector.name in kinds]


def _restored(matches: Sequence[Match], vault: Vault) -> list[Verdict]:
    return [
        Replace(
            match.start,
            match.end,
            vault.values[match.text],
            reason="restored a placeholder",
            is_plain_text=True,  # an address may have line ends, which JSON has to escape
        )
        for match in matches
        if match.text in vault.values and match.end > 0
    ]
