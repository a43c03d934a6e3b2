"""What `wrap` makes of each agent's settings. No agent is run here."""

import json
import os
from pathlib import Path

import pytest

from streamhooks import ConfigError
from streamhooks.cli.wrap.agents import agent_for, claude, codex, gemini
from streamhooks.cli.wrap.providers import Redirect

PROXY = "http://proxy.test"
GATEWAY = "https://gateway.test/llm"
OPENCODE = "home/.config/opencode/opencode.jsonc"
PI = "home/.pi/agent/models.json"
CODEX = "home/.codex/config.toml"
GEMINI = "home/.gemini/settings.json"


@pytest.fixture(autouse=True)
def _empty_machine(tmp_path, monkeypatch):
    (tmp_path / "project/.git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path / "home")})
    monkeypatch.setattr(claude, "_MANAGED_FOLDERS", [tmp_path / "etc"])
    monkeypatch.setattr(gemini, "_SYSTEM_FOLDERS", [tmp_path / "etc"])
    monkeypatch.setattr(codex, "_SYSTEM_FILE", tmp_path / "etc/config.toml")


def plan(command, given=None):
    """`given` has variables, and files by their paths. Gives the upstreams and the launch."""
    for name, value in (given or {}).items():
        text = value if isinstance(value, str) else json.dumps(value)
        if "/" in name:
            Path("..", name).parent.mkdir(parents=True, exist_ok=True)
            Path("..", name).write_text(text)
        else:
            os.environ[name] = text
    program, *arguments = command.split()
    agent = agent_for(program)
    providers = agent.providers(arguments)
    launch = agent.launch(arguments, [Redirect(provider, PROXY) for provider in providers])
    return {provider.name: provider.upstream for provider in providers}, launch


def signs_in(method):
    return {"security": {"auth": {"selectedType": method}}}


OWN_ADDRESS = {"env": {"ANTHROPIC_BASE_URL": GATEWAY}}


@pytest.mark.parametrize(
    ("command", "given", "cause"),
    [
        ("claude", {"CLAUDE_CODE_USE_BEDROCK": "1"}, "sets CLAUDE_CODE_USE_BEDROCK"),
        ("/opt/claude.exe", {"CLAUDE_CODE_USE_VERTEX": "true"}, "sets CLAUDE_CODE_USE_VERTEX"),
        ("claude", {"home/.claude/settings.json": OWN_ADDRESS}, "sets ANTHROPIC_BASE_URL"),
        ("claude", {"project/.claude/settings.local.json": OWN_ADDRESS}, "settings.local.json"),
        ("claude", {"etc/managed-settings.d/a.json": OWN_ADDRESS}, "a.json sets"),
        ("claude --settings=mine.json", {"project/mine.json": OWN_ADDRESS}, "mine.json sets"),
        ('claude --settings {"env":{"CLAUDE_CODE_USE_FOUNDRY":1}}', {}, "--settings sets"),
        ("claude", {"project/.claude/settings.json": "{"}, "not a JSON object"),
        ("codex --oss", {}, "--oss"),
        ("codex exec -c openai_base_url=x", {}, "-c sets openai_base_url"),
        ("codex", {CODEX: 'model_provider = "amazon-bedrock"'}, "provider amazon-bedrock"),
        ("codex -cmodel_provider=ollama", {}, "provider ollama"),
        ("codex -p work", {"home/.codex/work.config.toml": 'model_provider = "x"'}, "provider x"),
        ("codex", {CODEX: "="}, "config.toml"),
        ("gemini", {}, "only with an API key"),
        ("gemini", {GEMINI: signs_in("oauth-personal")}, "signs in with oauth-personal"),
        (
            "gemini",
            {GEMINI: signs_in("gemini-api-key"), "etc/settings.json": signs_in("vertex-ai")},
            "signs in with vertex-ai",
        ),
        ("opencode run -m amazon-bedrock/m", {}, "provider amazon-bedrock"),
        ("opencode", {"project/opencode.json": {"model": "groq/m"}}, "provider groq"),
        ("opencode", {OPENCODE: {"enabled_providers": ["groq"]}}, "no enabled provider"),
        ("opencode run --attach http://server.test", {}, "attach"),
        (
            "opencode --model openai/m",
            {"home/.local/share/opencode/auth.json": {"openai": {"type": "oauth"}}},
            "provider openai",
        ),
        ("pi --provider google-vertex", {}, "provider google-vertex"),
        (
            "pi --provider openai",
            {PI: {"providers": {"openai": {"models": [{"baseUrl": GATEWAY}]}}}},
            "provider openai",
        ),
    ],
)
def test_a_set_up_that_goes_round_the_proxy_is_refused(command, given, cause):
    with pytest.raises(ConfigError, match=cause):
        plan(command, given)


def test_claude():
    given = {"ANTHROPIC_BASE_URL": GATEWAY, "CLAUDE_CODE_USE_BEDROCK": "0"}
    upstreams, launch = plan("claude -p hi", given)
    assert upstreams == {"anthropic": GATEWAY}
    assert launch.variables == {"ANTHROPIC_BASE_URL": f"{PROXY}/anthropic"}


def test_codex_keeps_the_address_in_its_settings():
    upstreams, launch = plan("codex exec hi", {CODEX: f'openai_base_url = "{GATEWAY}/v1"'})
    assert upstreams == {"openai": GATEWAY}
    assert launch.arguments[2:] == ["-c", f'openai_base_url="{PROXY}/openai/v1"', "exec", "hi"]


def test_opencode_keeps_its_settings_and_loses_the_providers_that_cannot_be_guarded():
    settings = """{
      // The team's own.
      "provider": {
        "team": {"options": {"baseURL": "{env:GATEWAY}/v1"}},
        "other": {"npm": "@ai-sdk/azure", "options": {"baseURL": "https://other.test/v1"}},
      },
    }"""
    inline = {"theme": "dark", "provider": {"team": {"options": {"timeout": 5}}}}
    given = {OPENCODE: settings, "GATEWAY": GATEWAY, "OPENCODE_CONFIG_CONTENT": inline}
    upstreams, launch = plan("opencode", given)
    ours = json.loads(launch.variables["OPENCODE_CONFIG_CONTENT"])
    assert upstreams["team"] == GATEWAY
    assert ours["enabled_providers"] == ["anthropic", "openai", "google", "team"]
    assert ours["provider"]["team"]["options"] == {"timeout": 5, "baseURL": f"{PROXY}/team/v1"}
    assert ours["theme"] == "dark"


def test_pi_gets_an_extension_except_for_its_subcommands():
    assert Path(plan("pi hi")[1].arguments[1]).is_file()
    assert plan("pi install x")[1].arguments == ["install", "x"]


def test_any_other_program_gets_the_usual_variables():
    upstreams, launch = plan("aider")
    assert upstreams == {
        "anthropic": "https://api.anthropic.com",
        "openai": "https://api.openai.com",
        "gemini": "https://generativelanguage.googleapis.com",
    }
    assert launch.variables == {
        "ANTHROPIC_BASE_URL": f"{PROXY}/anthropic",
        "OPENAI_BASE_URL": f"{PROXY}/openai/v1",
        "OPENAI_API_BASE": f"{PROXY}/openai/v1",
        "GOOGLE_GEMINI_BASE_URL": f"{PROXY}/gemini",
    }
