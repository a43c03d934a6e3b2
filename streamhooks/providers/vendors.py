"""Builds an HTTP provider from a preset, the client's settings and the environment."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

import httpx

from streamhooks.errors import ConfigError
from streamhooks.providers.auth import Authorize, AwsSigner, checked_key, key_in_header
from streamhooks.providers.hosts import is_openai
from streamhooks.providers.http import Endpoint, HttpProvider, join_url
from streamhooks.providers.presets import Preset
from streamhooks.providers.protocol import ApiKey, Provider, ProviderSettings
from streamhooks.wires import load_wire
from streamhooks.wires.bedrock.event_stream import require_botocore

_OLLAMA_PORT = 11434


def build_provider(name: str, preset: Preset, settings: ProviderSettings) -> Provider:
    """Build the provider, or raise `ConfigError` if it lacks an address or a key that it needs."""
    base_url = settings.base_url or _from_environment(preset.url_variables)
    vendor_url = preset.base_url
    authorize = _key_authorizer(preset, settings.api_key)
    model = settings.model

    if "aws_region" in preset.quirks:
        require_botocore()
        if not (base_url and authorize):  # the region is needed for the address or the signature
            region = _aws_region(base_url)
            vendor_url = f"https://bedrock-runtime.{region}.amazonaws.com"
            authorize = authorize or AwsSigner(region)
    if "google_project" in preset.quirks:
        model = _vertex_model(model)
        vendor_url = _vertex_url(model)
    if "sonar" in preset.quirks and model == "sonar":
        model = "perplexity/sonar"
    if "bare_host" in preset.quirks and base_url:
        base_url = _with_scheme_and_port(base_url)

    address = base_url or vendor_url
    if not address:
        variable = preset.url_variables[0]
        raise ConfigError(f"{name} needs an address: set {variable}, or give a base URL")
    url = parse_url(address)
    if authorize is None and _is_vendors_service(url, vendor_url):
        raise ConfigError(f"{name} needs a key: set {preset.key_variables[0]}, or pass api_key")

    endpoint = Endpoint(
        wire=load_wire(preset.wire),
        url=_with_path(url, preset.path),
        model=model,
        headers=_headers_from_environment(preset),
        authorize=authorize,
        quirks=_quirks(preset, url),
        get_http_client=settings.get_http_client,
    )
    return HttpProvider(name, settings.model, endpoint, preset.capabilities)


def _is_vendors_service(url: httpx.URL, vendor_url: str | None) -> bool:
    """Only the vendor's own service is known to need a key. A local server may well need none."""
    return url.scheme == "https" and url.host == httpx.URL(vendor_url or "").host


def _quirks(preset: Preset, url: httpx.URL) -> frozenset[str]:
    quirks = set(preset.quirks)
    if is_openai(url):  # by host, since its preset also serves other servers
        quirks.add("max_completion_tokens")
    return frozenset(quirks)


def _headers_from_environment(preset: Preset) -> dict[str, str]:
    return {
        header: checked_key(value)
        for header, variable in preset.header_variables.items()
        if (value := os.environ.get(variable))
    }


def _key_authorizer(preset: Preset, key: ApiKey | None) -> Authorize | None:
    """Authorize with the given key or the environment's. An empty key means to send none."""
    if key is None:
        key = _from_environment(preset.key_variables) or ""
    if not callable(key):
        key = checked_key(key)
    return key_in_header(_key_header(preset, key), key) if key else None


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
    """Return the value of the first variable that is set and not empty."""
    for variable in variables:
        if value := os.environ.get(variable):
            return value
    return None


def parse_url(text: str) -> httpx.URL:
    """Parse a base URL, or raise `ConfigError` if no request could be sent to it."""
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
    url_path = url.path.rstrip("/")
    names_version_or_deployment = re.search(r"/v\d\w*$|/openai/deployments/", url_path)
    if not path or names_version_or_deployment:
        return url
    segments = path.split("/")  # the first is empty, so every URL ends with at least that one
    present = max(
        n for n in range(1, len(segments) + 1) if url_path.endswith("/".join(segments[:n]))
    )
    return join_url(url, "".join(f"/{segment}" for segment in segments[present:]))


def _aws_region(base_url: str | None) -> str:
    """Take the region from the URL, or else `AWS_REGION`, or else the AWS configuration."""
    import botocore.session
    from botocore.exceptions import BotoCoreError

    in_url = re.search(r"bedrock-runtime(?:-fips)?\.([a-z0-9-]+)\.", base_url or "")
    try:
        region = in_url[1] if in_url else os.environ.get("AWS_REGION")
        region = region or botocore.session.Session().get_config_variable("region")
    except BotoCoreError as error:
        raise ConfigError(f"bedrock cannot read the AWS configuration: {error}") from None
    return _checked_region(region, "bedrock", "AWS_REGION")


def _vertex_model(model: str) -> str:
    """Return the model's full resource name, which includes the project and the location."""
    if model.startswith("projects/"):
        return model
    project = os.environ.get("GOOGLE_CLOUD_PROJECT")
    if not project:
        raise ConfigError("vertex needs a project: set GOOGLE_CLOUD_PROJECT")
    location = os.environ.get("GOOGLE_CLOUD_LOCATION") or "global"
    if "/" not in model:
        model = f"publishers/google/models/{model}"
    return f"projects/{project}/locations/{location}/{model}"


def _vertex_url(resource_name: str) -> str:
    location = resource_name.partition("/locations/")[2].partition("/")[0]
    match _checked_region(location, "vertex", "GOOGLE_CLOUD_LOCATION"):
        case "global":
            return "https://aiplatform.googleapis.com"
        case "us" | "eu":
            return f"https://aiplatform.{location}.rep.googleapis.com"
    return f"https://{location}-aiplatform.googleapis.com"


def _checked_region(region: str | None, provider: str, variable: str) -> str:
    """Check a region strictly, because it becomes part of the host that is sent the key."""
    if not region or not re.fullmatch(r"[a-z0-9-]+", region):
        raise ConfigError(f"{provider} needs the name of a region: set {variable}")
    return region
