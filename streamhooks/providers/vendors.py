"""Builds an HTTP provider from a preset, the client's settings and the environment."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

import httpx

from streamhooks.errors import ConfigError
from streamhooks.providers.auth import AwsSigner, checked_key, key_in_header
from streamhooks.providers.http import Endpoint, HttpProvider, join_url
from streamhooks.providers.presets import Preset
from streamhooks.providers.protocol import ApiKey, Provider, ProviderSettings
from streamhooks.wires import load_wire
from streamhooks.wires.bedrock.event_stream import require_botocore

_OLLAMA_PORT = 11434


def build_provider(name: str, preset: Preset, settings: ProviderSettings) -> Provider:
    base_url = settings.base_url or _from_environment(preset.url_variables)
    key = _key(preset, settings.api_key)
    authorize = key_in_header(_key_header(preset, key), key) if key else None
    model, vendor_url = settings.model, preset.base_url

    if "aws_region" in preset.quirks:
        require_botocore()
        if not (base_url and authorize):
            region = _aws_region(base_url)
            vendor_url = f"https://bedrock-runtime.{region}.amazonaws.com"
            authorize = authorize or AwsSigner(region)
    if "google_project" in preset.quirks:
        model, vendor_url = _vertex_model_and_url(model)
    if "bare_host" in preset.quirks and base_url:
        base_url = _with_scheme_and_port(base_url)

    if not (address := base_url or vendor_url):
        variable = preset.url_variables[0]
        raise ConfigError(f"{name} needs an address: set {variable}, or give a base URL")
    url = parse_url(address)
    if authorize is None and url.scheme == "https" and url.host == httpx.URL(vendor_url or "").host:
        raise ConfigError(f"{name} needs a key: set {preset.key_variables[0]}, or pass api_key")
    quirks = {*preset.quirks, *(["max_completion_tokens"] if url.host == "api.openai.com" else [])}
    endpoint = Endpoint(
        wire=load_wire(preset.wire),
        url=_with_path(url, preset.path),
        model=model,
        headers={
            header: checked_key(value)
            for header, variable in preset.header_variables.items()
            if (value := os.environ.get(variable))
        },
        authorize=authorize,
        quirks=frozenset(quirks),
        get_http_client=settings.get_http_client,
    )
    return HttpProvider(name, settings.model, endpoint, preset.capabilities)


def _key(preset: Preset, given: ApiKey | None) -> ApiKey:
    if given is None:
        given = _from_environment(preset.key_variables) or ""
    return given if callable(given) else checked_key(given)


def _key_header(preset: Preset, key: ApiKey) -> str:
    """Azure takes a key in a header of its own, but a token in the usual one."""
    is_token = callable(key) and "bearer_tokens" in preset.quirks
    return "authorization" if is_token else preset.key_header


def _with_scheme_and_port(address: str) -> str:
    """`OLLAMA_HOST` is often a host alone."""
    if "://" in address:
        return address
    host, slash, path = address.partition("/")
    port = "" if re.search(r":\d+$", host) else f":{_OLLAMA_PORT}"
    return f"http://{host}{port}{slash}{path}"


def _from_environment(variables: Iterable[str]) -> str | None:
    return next(filter(None, map(os.environ.get, variables)), None)


def parse_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL as error:
        raise ConfigError(f"the base URL is not valid: {error}") from None
    if url.scheme not in ("http", "https") or not url.host:
        raise ConfigError("the base URL must begin with http:// or https:// and a host")
    if not 0 < (url.port or 80) < 65536:
        raise ConfigError(f"the base URL has the port {url.port}, which is out of range")
    return url


def _with_path(url: httpx.URL, path: str) -> httpx.URL:
    """Add as much of `path` as the URL does not end with already."""
    have, steps = url.path.rstrip("/"), path.split("/")
    if not path or re.search(r"/v\d\w*$|/openai/deployments/", have):
        return url
    done = max(n for n in range(1, len(steps) + 1) if have.endswith("/".join(steps[:n])))
    return join_url(url, "".join(f"/{step}" for step in steps[done:]))


def _aws_region(base_url: str | None) -> str:
    import botocore.session
    from botocore.exceptions import BotoCoreError

    in_url = re.search(r"bedrock-runtime(?:-fips)?\.([a-z0-9-]+)\.", base_url or "")
    try:
        region = in_url[1] if in_url else os.environ.get("AWS_REGION")
        region = region or botocore.session.Session().get_config_variable("region")
    except BotoCoreError as error:
        raise ConfigError(f"bedrock cannot read the AWS configuration: {error}") from None
    return _checked_region(region, "bedrock", "AWS_REGION")


def _vertex_model_and_url(model: str) -> tuple[str, str]:
    if not model.startswith("projects/"):
        if not (project := os.environ.get("GOOGLE_CLOUD_PROJECT")):
            raise ConfigError("vertex needs a project: set GOOGLE_CLOUD_PROJECT")
        location = os.environ.get("GOOGLE_CLOUD_LOCATION") or "global"
        model = model if "/" in model else f"publishers/google/models/{model}"
        model = f"projects/{project}/locations/{location}/{model}"
    named = model.partition("/locations/")[2].partition("/")[0]
    match _checked_region(named, "vertex", "GOOGLE_CLOUD_LOCATION"):
        case "global":
            return model, "https://aiplatform.googleapis.com"
        case "us" | "eu":
            return model, f"https://aiplatform.{named}.rep.googleapis.com"
    return model, f"https://{named}-aiplatform.googleapis.com"


def _checked_region(region: str | None, provider: str, variable: str) -> str:
    """It becomes part of a host name, to which the key is sent."""
    if not region or not re.fullmatch(r"[a-z0-9-]+", region):
        raise ConfigError(f"{provider} needs the name of a region: set {variable}")
    return region
