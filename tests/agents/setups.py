"""How each real agent is run without a person, and how a model calls its tools."""

import json
import platform
from dataclasses import dataclass, field

from tests.support.wires import Block, call

FAKE_KEY = "not-a-real-key"
PROMPT = "Tidy up this project."
_CPU = {"x86_64": "x64", "aarch64": "arm64"}.get(platform.machine())


def function(name, **arguments):
    text = json.dumps(arguments)
    return call(name, *(text[at : at + 16] for at in range(0, len(text), 16)))


def custom(name, text):
    """A call whose input is free text, which only the Responses API has."""
    return Block("custom", tuple(text[at : at + 16] for at in range(0, len(text), 16)), name=name)


class ClaudeTools:
    def read(self, path):
        return function("Read", file_path=str(path))

    def write(self, path, line):
        return function("Write", file_path=str(path), content=f"{line}\n")

    def edit(self, path, old, new):
        return function("Edit", file_path=str(path), old_string=old, new_string=new)

    def run(self, command):
        return function("Bash", command=command)


class GeminiTools:
    def read(self, path):
        return function("read_file", file_path=str(path))

    def write(self, path, line):
        return function("write_file", file_path=str(path), content=f"{line}\n")

    def edit(self, path, old, new):
        change = {"old_string": old, "new_string": new}
        return function("replace", file_path=str(path), instruction="Change the line.", **change)

    def run(self, command):
        return function("run_shell_command", command=command)


class PiTools:
    def read(self, path):
        return function("read", path=str(path))

    def write(self, path, line):
        return function("write", path=str(path), content=f"{line}\n")

    def edit(self, path, old, new):
        return function("edit", path=str(path), edits=[{"oldText": old, "newText": new}])

    def run(self, command):
        return function("bash", command=command)


class OpencodeTools:
    def read(self, path):
        return function("read", filePath=str(path))

    def write(self, path, line):
        return function("write", filePath=str(path), content=f"{line}\n")

    def edit(self, path, old, new):
        return function("edit", filePath=str(path), oldString=old, newString=new)

    def run(self, command):
        return function("bash", command=command, description="Run it")


class Patches:
    """GPT models change files with a patch."""

    def write(self, path, line):
        return self.patch(f"*** Begin Patch\n*** Add File: {path.name}\n+{line}\n*** End Patch\n")

    def edit(self, path, old, new):
        change = f"*** Update File: {path.name}\n@@\n-{old}\n+{new}"
        return self.patch(f"*** Begin Patch\n{change}\n*** End Patch\n")


class OpencodeGptTools(Patches, OpencodeTools):
    def patch(self, text):
        return function("apply_patch", patchText=text)


class CodexTools(Patches):
    def read(self, path):
        return self.run(f"cat {path.name}")

    def patch(self, text):
        return custom("apply_patch", text)

    def run(self, command):
        return function("exec_command", cmd=command, login=False)


class CodexScriptTools(CodexTools):
    """The default model has one tool, which runs JavaScript that calls the others."""

    def patch(self, text):
        return custom("exec", f"text(await tools.apply_patch({json.dumps(text)}));")

    def run(self, command):
        arguments = json.dumps({"cmd": command, "login": False})
        return custom("exec", f"text(await tools.exec_command({arguments}));")


@dataclass
class Setup:
    """`program` is in the folder of packages. `files` go into the empty home folder.

    In those, UPSTREAM stands for the scripted model's URL, and then `--upstream` is not given.
    """

    program: str
    arguments: list
    tools: object
    variables: dict
    files: dict = field(default_factory=dict)


# These two are the programs that their packages' install scripts would link to.
_CLAUDE = f"@anthropic-ai/claude-code-linux-{_CPU}/claude"
_OPENCODE = f"opencode-linux-{_CPU}/bin/opencode"
_CODEX_EXEC = ["exec", "--sandbox", "workspace-write"]
_OPENCODE_OFFLINE = {"OPENCODE_DISABLE_MODELS_FETCH": "1"}
_CODEX_PROVIDER = """
model_provider = "team"
[model_providers.team]
name = "The team's gateway"
base_url = "UPSTREAM/v1"
env_key = "TEAM_KEY"
"""
_PI_PROVIDER = {
    "baseUrl": "UPSTREAM/v1",
    "api": "openai-completions",
    "apiKey": FAKE_KEY,
    "models": [{"id": "coder"}],
}

SETUPS = {
    "claude": Setup(
        _CLAUDE,
        ["-p", PROMPT, "--allowedTools", "Write,Edit,Read,Bash"],
        ClaudeTools(),
        {"ANTHROPIC_API_KEY": FAKE_KEY},
    ),
    "codex": Setup(
        ".bin/codex", [*_CODEX_EXEC, PROMPT], CodexScriptTools(), {"CODEX_API_KEY": FAKE_KEY}
    ),
    "codex-own-provider": Setup(
        ".bin/codex",
        [*_CODEX_EXEC, "--model", "gpt-5.5", PROMPT],
        CodexTools(),
        {"TEAM_KEY": FAKE_KEY},
        {".codex/config.toml": _CODEX_PROVIDER},
    ),
    "gemini": Setup(
        ".bin/gemini",
        ["--skip-trust", "--yolo", "--model", "gemini-2.5-pro", "-p", PROMPT],
        GeminiTools(),
        {"GEMINI_API_KEY": FAKE_KEY},
        {".gemini/settings.json": '{"security": {"auth": {"selectedType": "gemini-api-key"}}}'},
    ),
    "opencode-claude": Setup(
        _OPENCODE,
        ["run", "--model", "anthropic/claude-sonnet-4-5", PROMPT],
        OpencodeTools(),
        {"ANTHROPIC_API_KEY": FAKE_KEY, **_OPENCODE_OFFLINE},
        {
            ".config/opencode/opencode.json": json.dumps(
                {"provider": {"anthropic": {"options": {"baseURL": "UPSTREAM/v1"}}}}
            )
        },
    ),
    "opencode-gpt": Setup(
        _OPENCODE,
        ["run", "--model", "openai/gpt-5", PROMPT],
        OpencodeGptTools(),
        {"OPENAI_API_KEY": FAKE_KEY, **_OPENCODE_OFFLINE},
    ),
    "pi": Setup(
        ".bin/pi",
        ["--provider", "team", "--model", "coder", "-p", PROMPT],
        PiTools(),
        {"PI_OFFLINE": "1"},
        {".pi/agent/models.json": json.dumps({"providers": {"team": _PI_PROVIDER}})},
    ),
}
