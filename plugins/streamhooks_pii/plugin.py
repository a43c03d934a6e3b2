"""The pii plugin."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Literal, get_args

from streamhooks import (
    Channel,
    ConfigError,
    Delta,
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
from streamhooks.policy import scan_passage
from streamhooks_pii.numbering import PLACEHOLDER, Numbering
from streamhooks_pii.vault import Vault

Kind = Literal["email", "phone", "card", "iban", "ssn", "ip", "national_id"]
_KINDS = get_args(Kind)
_DEFAULT_KINDS: tuple[Kind, ...] = ("email", "phone", "card", "iban", "ssn", "ip")
State = dict[str, Any]

_NEEDS_EXTRA = "it needs the 'pii' extra: in a clone of streamhooks, run pip install '.[pii]'"


class Pii:
    """Redacts personal data in a reply, and retries a tool call that holds some.

    With `mask`, the model gets placeholders for what the request holds, and they turn back into
    the values in its text and in the arguments that a tool's handler gets.
    """

    def __init__(
        self,
        *,
        kinds: Kind | Sequence[Kind] = _DEFAULT_KINDS,
        region: str = "US",
        mask: bool = False,
        allow: str | Sequence[str] = (),
        on: Channel | Sequence[Channel] = ("text", "reasoning", "tool_input"),
        action: Literal["redact", "retry", "stop", "warn"] = "redact",
        correction: str = "Leave out personal data, such as contact details and account numbers.",
    ) -> None:
        try:
            from streamhooks_pii.detectors import detectors
        except ModuleNotFoundError:
            raise ConfigError(_NEEDS_EXTRA) from None
        wanted = {kinds} if isinstance(kinds, str) else set(kinds)
        if not wanted or not wanted <= set(_KINDS):
            raise ConfigError(f"kinds takes one or more of {', '.join(_KINDS)}")
        allowed = {value.lower() for value in ([allow] if isinstance(allow, str) else allow)}
        chosen = [detector for detector in detectors(region.upper()) if detector.name in wanted]
        self._kinds = [detector.name for detector in chosen]
        self._guard = Guard(
            chosen,
            on=on,
            action=action,
            correction=correction,
            validate=lambda text: text.lower() not in allowed,
            avoid_match=False,  # an address with one letter changed is a leak too
        )
        self._placeholders = Matcher([PLACEHOLDER])
        self._masks = mask

    @hookimpl(trylast=True)  # after the plugins that add to the request
    def stream_request(self, request: Request, run_state: State) -> Request | None:
        if not self._masks:
            return None
        if "vault" not in run_state:
            run_state["vault"] = Vault(self._find, Numbering(request))
        vault: Vault = run_state["vault"]
        return vault.mask(request)

    @hookimpl
    def stream_delta(self, delta: Delta, state: State, run_state: State) -> Any:
        answer = self._guard.stream_delta(delta, state)
        # Placeholders are not restored in reasoning, which would lose its signature.
        if not self._masks or delta.type != "text" or not run_state["vault"].values:
            return answer
        if "placeholders" not in state:
            state["placeholders"] = scan_passage(self._placeholders, delta)
        scan = state["placeholders"]
        verdicts = answer if isinstance(answer, list) else [answer]
        verdicts += _restored(scan.feed(delta.text), run_state["vault"])
        holds = [verdict.start for verdict in verdicts if isinstance(verdict, Hold)]
        return [*verdicts, Hold(min([scan.safe, *holds]))]  # a plugin's last hold stands

    @hookimpl
    def stream_passage_end(self, passage: Passage, state: State) -> Any:
        """A placeholder ends in a bracket, so none is still undecided here."""
        return self._guard.stream_passage_end(passage, state)

    @hookimpl(tryfirst=True)  # so that other plugins judge the real values
    def tool_call(self, call: ToolCall, run_state: State) -> ToolCall | None:
        if not self._masks:
            return None
        message = Message(role="assistant", content=(call,))
        return message.map_text(run_state["vault"].restore).tool_calls[0]

    def _find(self, text: str) -> Iterator[tuple[str, int, int]]:
        for match in self._guard.find(text):
            yield self._kinds[match.pattern], match.start, match.end


def _restored(matches: Sequence[Match], vault: Vault) -> list[Verdict]:
    return [
        Replace(match.start, match.end, vault.values[match.text], reason="restored a placeholder")
        for match in matches
        if match.text in vault.values and match.end > 0
    ]
