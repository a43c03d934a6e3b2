"""The part of `streamhooks check` that names what is not honoured in a gitleaks.toml."""

from __future__ import annotations

from collections import Counter

from streamhooks.cli.terminal import one_line
from streamhooks.client.config import config_path, read_plugin_settings
from streamhooks.errors import ConfigError
from streamhooks_secrets.gitleaks.config import Config
from streamhooks_secrets.gitleaks.scanner import GitleaksScanner


def check_gitleaks() -> Counter[str]:
    """Print a report and count its lines by kind. The count is empty if the settings name no file.

    The plugin itself is not built, since the variables in its `env` need not be set here.
    """
    path = read_plugin_settings(config_path()).get("secrets", {}).get("gitleaks")
    if path is None:
        return Counter()
    if not isinstance(path, str):
        raise ConfigError("[plugins.secrets]: gitleaks is the path of one file")
    try:
        config = Config(path)
        GitleaksScanner(config, is_secret=bool)
    except ConfigError as error:
        location, _, message = str(error).partition(": ")
        print(one_line(f"{location}: error: {message}"))
        return Counter(error=1)
    for shortfall in config.shortfalls:
        print(one_line(f"{shortfall.file}: warning: {shortfall.message}"))
    print(one_line(f"{path}: gitleaks rules in force: {len(config.rules)}"))
    return Counter(warning=len(config.shortfalls))
