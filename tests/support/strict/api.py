"""What the strict APIs share: the request, the refusal, and signatures that can be checked."""

import base64
import hashlib
import json
from dataclasses import dataclass, field
from itertools import groupby

from tests.support.server import json_reply


@dataclass(frozen=True)
class Earlier:
    """A reply that an API with a memory has given, and the history that it answered."""

    history: list
    output: list
    stored: bool = True


@dataclass(frozen=True)
class Sent:
    """A request. `earlier` has the server's earlier replies, by id."""

    body: dict
    path: str = "/"
    headers: dict = field(default_factory=dict)
    earlier: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Refusal:
    rule: str
    message: str


class Api:
    """One vendor's rules for a wire, and the way in which it answers."""

    #: A writer from `tests.support.wires`, for the APIs that do not override `reply`.
    writer = None

    def __init__(self, *rules):
        self.rules = rules

    def refusal(self, sent):
        for rule in self.rules:
            if message := rule(sent):
                return Refusal(rule.__name__, message)
        return None

    def error_reply(self, refusal):
        return json_reply(self.error(refusal.message), 400)

    def error(self, message):
        details = {"type": "invalid_request_error", "param": None, "code": None}
        return {"error": {"message": message, **details}}

    def is_streamed(self, sent):
        return bool(sent.body.get("stream"))

    def signed(self, sent, blocks, id):
        """The scripted blocks, as this API would give them in answer to `sent`."""
        return blocks

    def reply(self, sent, blocks, id):
        says = self.writer.says if self.is_streamed(sent) else self.writer.says_whole
        return says(*blocks)

    def remembered(self, sent, blocks, id):
        """An `Earlier`, if later requests can refer to this reply."""

    def read_by_model(self, sent):
        return json.dumps(sent.body)


def vendor_reply(vendor, sent, blocks, id):
    """Answer with a builder from `tests.support.vendors`."""
    return vendor.says(*blocks, id=id)(_Parsed(sent.body))


@dataclass
class _Parsed:
    json: dict


def checks_origin(rule):
    """Mark a rule that needs signatures and ids as the server gave them, which recordings lack."""
    rule.checks_origin = True
    return rule


def digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def seal(**claims):
    """A signature from which `unseal` can read the claims."""
    return base64.b64encode(json.dumps([claims, digest(claims)]).encode()).decode()


def unseal(signature):
    """The claims, which are empty unless `seal` made the signature."""
    try:
        claims, check = json.loads(base64.b64decode(signature, validate=True))
    except (TypeError, ValueError):
        return {}
    return claims if check == digest(claims) else {}


def as_blocks(content):
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return content or []


def merged_turns(messages):
    """Each role with its blocks, for the APIs that join neighbouring messages of one role."""
    return [
        (role, [block for message in group for block in as_blocks(message.get("content"))])
        for role, group in groupby(messages, key=lambda message: message["role"])
    ]


def of_type(kind, blocks):
    return [block for block in blocks if block.get("type") == kind]


def objects_with(key, value):
    """Every object that has `key`, at any depth."""
    if isinstance(value, dict):
        if key in value:
            yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from objects_with(key, item)
