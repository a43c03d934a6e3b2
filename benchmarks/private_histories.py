"""An agent's history with something to mask: source code, logs and JSON records."""

from __future__ import annotations

import json
import string
from random import Random

from benchmarks.histories import Turn, agent_turns

_PEOPLE = 120
_WORDS = ("order", "invoice", "cache", "session", "upload", "report", "queue", "worker")


def private_turns(messages: int, size: int) -> list[Turn]:
    """Like `agent_turns`. Of five results, three are code, one is a log and one is JSON.

    Each log and each JSON result names some people, and every tenth result has a key. Each of the
    user's messages brings an address that the history has not had.
    """
    random = Random(0)
    turns = agent_turns(messages, size)
    for number, turn in enumerate(turns):
        text = turn.text
        if turn.kind == "user":
            text += f" Tell customer{number}@example.org."
        elif turn.kind == "result":
            result = number // 4
            if result % 5 == 1:
                text = _log(random, len(text))
            elif result % 5 == 3:
                text = _records(random, len(text))
            if result % 10 == 0:
                text += f"\nGITHUB_TOKEN = '{_key(random)}'\n"
        turns[number] = turn._replace(text=text)
    return turns


def _key(random: Random) -> str:
    return "ghp_" + "".join(random.choices(string.ascii_letters + string.digits, k=36))


def _email(random: Random) -> str:
    return f"person.{random.randrange(_PEOPLE)}@example.com"


def _phone(random: Random) -> str:
    return f"+1 415 555 {2000 + random.randrange(_PEOPLE)}"


def _log(random: Random, size: int) -> str:
    log = ""
    while len(log) < size:
        time = f"2025-03-14T09:{random.randrange(60):02}:{random.randrange(60):02}Z"
        name, status = random.choice(_WORDS), random.choice([200, 200, 404, 500])
        log += f"{time} INFO app.{name}: GET /api/{name}/{random.randrange(10**5)} -> {status}"
        log += f" in {random.randrange(900)} ms"
        log += f" for {_email(random)}\n" if random.random() < 0.03 else "\n"
    return log


def _records(random: Random, size: int) -> str:
    records, length = [], 0
    while length < size:
        title, *lines = (" ".join(random.choices(_WORDS, k=6)) for _ in range(4))
        record = {"id": random.randrange(10**6), "title": title, "notes": "\n".join(lines)}
        if random.random() < 0.08:
            record |= {"email": _email(random), "phone": _phone(random)}
        records.append(record)
        length += len(json.dumps(record))
    return json.dumps({"items": records})
