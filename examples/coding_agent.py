"""A small coding agent. A destructive `bash` call is stopped while the model is still writing it.

    python examples/coding_agent.py "Clean up the build folder." -m anthropic:MODEL

A pattern steers a well-meaning model and is no sandbox, so each command is also put to you.
"""

import argparse
import subprocess

from streamhooks import (
    Deny,
    Guard,
    StreamhooksError,
    SyncClient,
    ToolCall,
    ToolFailure,
    events,
    hookimpl,
)

no_force_delete = Guard(
    [r"\brm\s(?:[^;&|\n]*\s)?(?:-[a-zA-Z]*[rRf]|--recursive|--force)"],
    on="tool_input",
    correction="Delete nothing. Move what is unwanted into a folder named trash.",
    name="no-force-delete",
)


class AskFirst:
    @hookimpl
    def tool_call(self, call: ToolCall) -> Deny | None:
        # Blocking is fine here, since this program has one run. `ascii` defuses control characters.
        if input(f"\nRun {call.arguments!a}? [y/N] ").strip().lower() != "y":
            return Deny("The user declined this command.")
        return None


def bash(command: str) -> str:
    """Run a shell command in the working directory, and return its output."""
    try:
        done = subprocess.run(
            ["bash", "-c", command],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=60,
        )
    except subprocess.TimeoutExpired:
        raise ToolFailure("The command took more than a minute.") from None
    if done.returncode:
        raise ToolFailure(f"Exit code {done.returncode}: {done.stderr[-4000:]}")
    return done.stdout[-4000:]


def printable(text: str) -> str:
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def main() -> None:
    parser = argparse.ArgumentParser(description="A small coding agent.")
    parser.add_argument("task")
    parser.add_argument("-m", "--model", required=True, help="PROVIDER:NAME, with tools")
    parser.add_argument("--base-url")
    options = parser.parse_args()
    plugins = [no_force_delete, AskFirst()]
    with (
        SyncClient(options.model, base_url=options.base_url, plugins=plugins) as client,
        client.stream(options.task, tools=[bash]) as run,
    ):
        for event in run:
            match event:
                case events.TextDelta(text=text) | events.ToolInputDelta(text=text):
                    print(printable(text), end="", flush=True)
                case events.ToolInputStart(name=name):
                    print(f"\n[{printable(name)}] ", end="")
                case events.AbortedEvent(plugin=plugin):
                    print(f"\n[stopped by {plugin}]")
                case events.ToolResultEvent(result=result):
                    print(printable(result.text))
    print()


if __name__ == "__main__":
    try:
        main()
    except StreamhooksError as error:
        raise SystemExit(printable(str(error))) from None
