"""Secrets that have no shape of their own, and are known by the text that they stand in.

That text is held along with the secret, so each pattern begins with something rare and is short.
"""

from __future__ import annotations

import base64
import re
from collections.abc import Callable, Iterator

from streamhooks import Detector
from streamhooks_secrets.stand_ins import is_stand_in

Span = tuple[int, int]

_URL_PASSWORD = r"""(?<!docker):\\?/\\?/[^\s/:"'`<>\[\]]{0,128}:[^\s/"'`<>]{1,256}@"""
_PORT_AND_QUERY = re.compile(r"\d{2,5}[?#,]\w+[=:].*")

_AWS_SECRET = (
    r"(?i:(?:secret[_ -]?access|aws[_ -]?secret)[_ -]?key)[^A-Za-z0-9+/]{1,24}[A-Za-z0-9+/]{40,}"
)
_AZURE_KEY = r"(?:AccountKey|SharedAccessKey)=[A-Za-z0-9+/]{40,}={0,2}"
_FREEMIUS_KEY = r"""secret_key["']\s{0,40}=>\s{0,40}["']sk_\S{29}"""
_NUGET_PASSWORD = r'<add key="(?i:(?:cleartext)?password)"\s{1,40}value="[^"\n]{1,512}"'
# Both halves are the licence.
_SIDEKIQ_LICENCE = r"://[0-9a-fA-F]{8}:[0-9a-fA-F]{8}@(?:gems|enterprise)\.contribsys\.com"

# Other programs have a `-u` too. The first argument tells the command from a sentence about it.
_CURL_ARGUMENTS = (
    r"""[ \t]+(?:[-"'$]|\\\r?\n|[a-z0-9-]{1,40}[.:][\w/])(?:\\\r?\n|[^\n|`]){0,300}?"""
)
_USER_OPTION = r"(?:-[A-Za-z]{0,4}u ?|--(?:proxy-)?user[ =])"
_CREDENTIALS = (
    r"""(?:"[^\s":]{0,128}:[^\n"]{1,256}"|'[^\s':]{0,128}:[^\n']{1,256}'"""
    r"""|[^\s"':]{0,128}:(?:"[^\n"]{1,256}"|'[^\n']{1,256}'|[^\s"'`;|&]{1,256}))"""
)
_CURL_PASSWORD = rf"\bcurl(?:{_CURL_ARGUMENTS})?[ \t]{_USER_OPTION}{_CREDENTIALS}"
_CURL_LOGIN = re.compile(rf"[ \t]{_USER_OPTION}({_CREDENTIALS})\Z")

_NEXT_LINE = r"[ \t]{0,8}\r?\n[ \t]{0,16}"
_KIND_SECRET = r"""\bkind: ["']?Secret["']?"""
_ENTRY = rf"{_NEXT_LINE}[ \t][\w.-]{{1,64}}: "
# People write the kind first, and kubectl sorts it after the data.
_KUBERNETES_SECRET = (
    rf"{_KIND_SECRET}\r?\n(?:[ \t]{{0,16}}(?:[\w#][^\n]{{0,200}})?\n){{0,12}}?[ \t]{{0,16}}data:"
    rf"(?:{_ENTRY}[^\n]*)+"
    rf"""|\bdata:(?:{_ENTRY}["']?[A-Za-z0-9+/=]*["']?)+{_NEXT_LINE}{_KIND_SECRET}\s"""
)
_ENCODED_ENTRY = re.compile(
    r"""^[ \t]+[\w.-]+(?<!\.crt): ["']?((?:[A-Za-z0-9+/]{4}){2,}[A-Za-z0-9+/]{2}"""
    r"""(?:[A-Za-z0-9+/]{2}|[A-Za-z0-9+/]=|==))(?![^\s"'])""",
    re.MULTILINE,
)


def _locate_group(pattern: str) -> Callable[[str], Iterator[Span]]:
    """Return a `locate` for the first group of `pattern`, so that the label is not redacted."""
    search = re.compile(pattern).search

    def locate(candidate: str) -> Iterator[Span]:
        found = search(candidate)
        assert found is not None
        if not is_stand_in(found[1]):
            yield found.span(1)

    return locate


def _locate_password(login: str, start: int, end: int) -> Iterator[Span]:
    """Yield the span of the password in the `user:password` from `start` to `end`."""
    colons = [place for place in range(start, end) if login[place] == ":"]
    # A template for the user may have a colon of its own, as `${USER:-app}` does.
    colon = next((place for place in colons if is_stand_in(login[start:place])), colons[0])
    password = login[colon + 1 : end]
    if password and not is_stand_in(password) and not _PORT_AND_QUERY.fullmatch(password):
        yield colon + 1, end


def _locate_url_password(userinfo: str) -> Iterator[Span]:
    return _locate_password(userinfo, userinfo.rindex("/") + 1, len(userinfo) - 1)


def _locate_curl_password(command: str) -> Iterator[Span]:
    login = _CURL_LOGIN.search(command)
    assert login is not None
    start, end = login.span(1)
    if command[start] in "\"'":
        return _locate_password(command, start + 1, end - 1)
    if command[-1] in "\"'":  # only the password is quoted
        start = command.index(":", start) + 2
        return iter([] if is_stand_in(command[start:-1]) else [(start, end - 1)])
    return _locate_password(command, start, end)


def _locate_kubernetes_values(manifest: str) -> Iterator[Span]:
    data = re.search(r"^[ \t]*data:", manifest, re.MULTILINE)
    assert data is not None
    for entry in _ENCODED_ENTRY.finditer(manifest, data.end()):
        if not is_stand_in(base64.b64decode(entry[1]).decode("latin-1").strip()[:256]):
            yield entry.span(1)


def _locate_key(assignment: str) -> list[Span]:
    """Return the span of the key in `name = key`, so that the name is not redacted."""
    value = re.search(r"[A-Za-z0-9+/]{40}", assignment)
    assert value is not None
    return [(value.start(), len(assignment))]


LABELLED = (
    Detector("aws_secret_access_key", _AWS_SECRET, locate=_locate_key),
    Detector("azure_access_key", _AZURE_KEY, locate=_locate_key),
    Detector("freemius", _FREEMIUS_KEY, locate=_locate_group(r"(sk_.*)")),
    Detector("nuget_password", _NUGET_PASSWORD, locate=_locate_group(r'value="(.*)"')),
    Detector("sidekiq", _SIDEKIQ_LICENCE, locate=_locate_group(r"://(.*)@")),
    Detector("curl_password", _CURL_PASSWORD, locate=_locate_curl_password),
    Detector("kubernetes_secret", _KUBERNETES_SECRET, locate=_locate_kubernetes_values),
    Detector("url_password", _URL_PASSWORD, locate=_locate_url_password),
)
