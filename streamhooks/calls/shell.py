"""Reads what a shell script does, without running it.

Every command counts, whichever branch it is in. Text that the script spells out is followed
through variables, pipes and substitutions, to the file, the patch or the shell that gets it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING

from streamhooks import limits
from streamhooks.calls.budget import Budget
from streamhooks.calls.command import UNKNOWN, Command, Script, git_subcommand
from streamhooks.calls.effects import FileEdit
from streamhooks.calls.grammars import TooComplexError, load_grammar, parse, text_of
from streamhooks.calls.shell_output import decode_escapes, output_of
from streamhooks.calls.shell_source import PIPE, UNKNOWN_VARIABLE, HereDocument, Source
from streamhooks.calls.wrappers import commands_run_by

if TYPE_CHECKING:
    from tree_sitter import Node

__all__ = ["Script", "read_argv", "read_script"]

_SEQUENCES = {"list", "pipeline", "redirected_statement", "negated_command"}
_REDIRECTS = {"file_redirect", "herestring_redirect", "heredoc_redirect"}
_SIMPLE_COMMANDS = {"command", "declaration_command", "unset_command"}
_SUBSTITUTIONS = {"command_substitution", "process_substitution"}
_JOINED = {"concatenation", "command_name", "translated_string"}
_WRITES = {">", ">>", ">|", "&>", "&>>", ">&"}
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")
_BRACES = re.compile(r"\{([^{},]*+(?:,[^{},]*+)++)\}")
# A command cannot begin with these, so the grammar has lost its way if one does.
_KEYWORDS = {"then", "else", "elif", "fi", "do", "done", "esac", "}", "{", "if", "while", "!"}


def read_script(text: str, budget: Budget | None = None) -> Script:
    """Raises only if the `shell` extra is missing. Bad syntax ends up in `Script.unparsed`."""
    return _read(text, text, budget or Budget())


def read_argv(argv: Sequence[str], budget: Budget | None = None) -> Script:
    """Reads a command that is run without a shell, such as `["bash", "-lc", "ls"]`."""
    return _read(Command(tuple(argv)), " ".join(argv), budget or Budget())


def _read(start: Command | str, text: str, budget: Budget) -> Script:
    load_grammar("bash")
    budget.allow_for(text)
    reader = _Reader(budget)
    try:
        reader.run(start, "")
    except TooComplexError:
        reader.unparsed.append(text)
    return Script(
        tuple(reader.commands), tuple(reader.edits), tuple(reader.patches), tuple(reader.unparsed)
    )


@dataclass(slots=True)
class _Stage:
    """A command or a block, with its own redirections."""

    node: Node | None
    redirects: list[Node] = field(default_factory=list)
    is_piped: bool = False


def _stages(nodes: list[Node]) -> list[_Stage]:
    """Flattens lists and pipelines, where the grammar gives the last redirection to the whole."""
    stages: list[_Stage] = []
    is_open = False
    stack = nodes[::-1]
    while stack:
        node = stack.pop()
        if node.type in _SEQUENCES:
            is_open = False
            stack.extend(reversed(node.children))
        elif node.type in _REDIRECTS:
            if not is_open:
                stages.append(_Stage(None))
            stages[-1].redirects.append(node)
            is_open = True
        elif node.is_named:
            stages.append(_Stage(node))
            is_open = True
        elif stages and node.type in (PIPE, "|"):
            stages[-1].is_piped = True
    return stages


class _Reader:
    """Each method that reads code returns as much of its output as is known."""

    def __init__(self, budget: Budget) -> None:
        self.commands: list[Command] = []
        self.edits: list[FileEdit] = []
        self.patches: list[str] = []
        self.unparsed: list[str] = []
        self._variables: dict[str, str] = {}
        self._files: dict[str, list[str]] = {}
        self._documents: dict[str, HereDocument] = {}
        self._is_misread = False
        self._depth = 0
        self._budget = budget

    def run(self, what: Command | str, stdin: str) -> str:
        with self._deeper():
            if isinstance(what, Command):
                return self._command(what, stdin)
            if not what.strip():
                return ""
            with self._parsed(what, Source(self._spend(what), self._budget)) as root:
                return self._block(root.children, stdin)

    @contextmanager
    def _deeper(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > limits.CODE_DEPTH:
            raise TooComplexError
        yield
        self._depth -= 1

    def _spend(self, text: str) -> str:
        self._budget.copy(len(text) + 1)
        return text

    @contextmanager
    def _parsed(self, text: str, source: Source) -> Iterator[Node]:
        self._budget.parse(source.code)
        root = parse("bash", source.code + "\n")
        outer = self._documents, self._is_misread
        self._documents, self._is_misread = source.documents, root.has_error
        yield root
        if self._is_misread or self._documents:  # a document is left if no command took it
            self.unparsed.append(text)
        self._documents, self._is_misread = outer

    def _block(self, nodes: list[Node], stdin: str) -> str:
        output = []
        piped = None
        for stage in _stages(nodes):
            text = self._stage(stage, stdin if piped is None else piped)
            piped = text if stage.is_piped else None
            if not stage.is_piped:
                output.append(self._spend(text))
        return "".join(output)

    def _stage(self, stage: _Stage, stdin: str) -> str:
        node = stage.node
        is_simple = node is not None and node.type in _SIMPLE_COMMANDS
        parts = node.children if node and is_simple else []
        redirects = [part for part in parts if part.type in _REDIRECTS] + stage.redirects
        words = self._words([part for part in parts if part.type not in _REDIRECTS], node)
        if node and is_simple and self._spans_lines(node):
            self._is_misread = True

        targets: list[tuple[str, bool, bool]] = []
        for redirect in redirects:
            descriptor = redirect.child_by_field_name("descriptor")
            operator, *operands = [part for part in redirect.children if part != descriptor]
            if operator.type in (">&-", "<&-"):
                words += self._words(operands)
                continue
            # The grammar takes the words after a redirection for more targets.
            target, *more = self._words(operands, splits=False) or [""]
            words += more
            if operator.type == "<<<":
                stdin = target + "\n"
            elif operator.type == "<":
                stdin = self._content(target)
            elif operator.type not in _WRITES:
                self._is_misread |= redirect.type == "heredoc_redirect"
            elif operator.type != ">&" or not target.isdigit():
                is_stdout = descriptor is None or text_of(descriptor) == "1"
                targets.append((target, is_stdout, operator.type.endswith(">>")))

        if words:
            output = self.run(Command(tuple(words)), stdin)
        elif node and not is_simple:
            output = self._compound(node, stdin)
        else:
            output = ""
        for path, is_stdout, appends in targets:
            self._write(path, output if is_stdout else "", appends=appends)
        return "" if any(is_stdout for _, is_stdout, _ in targets) else output

    @staticmethod
    def _spans_lines(command: Node) -> bool:
        return any(
            before.end_point[0] != after.start_point[0]
            for before, after in pairwise(command.children)
        )

    def _compound(self, node: Node, stdin: str) -> str:
        if node.type in _SUBSTITUTIONS or node.type == "variable_assignment":
            self._value(node)
            return ""
        if not node.child_count:
            return ""
        with self._deeper():
            if node.type == "for_statement" and (name := node.child_by_field_name("variable")):
                self._variables.pop(text_of(name), None)
            return self._block(node.children, stdin)

    def _command(self, command: Command, stdin: str) -> str:
        if not command.argv:
            return ""
        self._spend(" ".join(command.argv))
        self.commands.append(command)
        self._is_misread |= command.argv[0] in _KEYWORDS
        if UNKNOWN in command.argv[0]:  # it may be a wrapper, such as `sudo`
            self.unparsed.append(" ".join(command.argv))
        program, arguments = command.program, command.argv[1:]
        operands = [word for word in arguments if not word.startswith("-")]
        if program in ("tee", "sponge"):
            for path in operands:
                self._write(path, stdin, appends="-a" in arguments or "--append" in arguments)
        elif program in ("apply_patch", "applypatch"):
            self._patch(stdin or "\n".join(arguments))
        elif program == "patch" or (
            program == "git" and git_subcommand(command)[:1] in (["apply"], ["am"])
        ):
            self._patch(stdin + "".join(map(self._content, operands)))
        elif program == "cat" and operands:
            stdin = "".join(
                stdin if path in ("-", "/dev/stdin") else self._content(path) for path in arguments
            )
        elif operands and program in ("bash", "sh", "zsh", "source", "."):
            self.run(self._content(operands[0]), "")
        elif "/" in command.argv[0] and program.endswith(".sh"):
            self.run(self._content(command.argv[0]), "")

        output = [output_of(command, stdin)]
        for inner in commands_run_by(command, stdin):
            output.append(self.run(inner, "" if inner is stdin or program == "xargs" else stdin))
        return "".join(output)

    def _patch(self, text: str) -> None:
        if text:
            self.patches.append(self._spend(text))

    def _write(self, path: str, text: str, *, appends: bool) -> None:
        if path and not re.fullmatch(r"/dev/(null|std\w+|tty|fd/.*)", path):
            self.edits.append(
                FileEdit(path, self._spend(text), kind="edit" if appends else "write")
            )
            self._files.setdefault(path.removeprefix("./"), []).append(text)

    def _content(self, path: str) -> str:
        """The text of a here-document, or what this script has written to a file."""
        document = self._documents.pop(path, None)
        if document is None:
            return self._spend("".join(self._files.get(path.removeprefix("./"), ())))
        body = document.body
        if not document.expands:
            return body
        if "$(" not in body and "`" not in body:
            return re.sub(r"\\([$`\\])|\\\n|\$\w+|\$\{\w+\}", self._expand_plainly, body)
        source = Source(body, self._budget, is_document=True)
        with self._deeper(), self._parsed(body, source) as root:
            if root.has_error:
                self._block(root.children, "")
                return body
            return self._value(root.children[0].children[0])

    def _expand_plainly(self, found: re.Match[str]) -> str:
        if found[0].startswith("$"):
            return self._variable(found[0])
        return found[1] or ""

    def _variable(self, text: str) -> str:
        if text == UNKNOWN_VARIABLE:
            return UNKNOWN
        name = _VARIABLE.fullmatch(text)
        return self._spend(self._variables.get(name[1] or name[2], text) if name else text)

    def _words(
        self, nodes: list[Node], command: Node | None = None, *, splits: bool = True
    ) -> list[str]:
        words: list[str] = []
        end = None
        for node in _with_expansions_apart(nodes):
            value = self._value(node)
            if node.type == "variable_assignment" and command and command.type == "command":
                continue
            text = text_of(node)
            continues = node.start_byte == end and bool(words)
            end = node.end_byte
            fields = [value]
            if splits and text != value and re.match(r"\$[\w{(]", text):
                fields = value.split()
                continues &= not value[:1].isspace()
                if value[-1:].isspace() or not (fields or continues):
                    end = None
            elif splits and text == value and (braces := _BRACES.search(text)) and "$" not in text:
                before, after = text[: braces.start()], text[braces.end() :]
                fields = [self._spend(before + item + after) for item in braces[1].split(",")]
            if continues and fields:
                fields[0] = words.pop() + fields[0]
            words += fields
        return words

    def _value(self, node: Node) -> str:
        """A word without its quotes. The commands that are substituted into it are read."""
        kind, text = node.type, text_of(node).lstrip()
        if kind == "raw_string":
            return text[1:-1]
        if kind == "ansi_c_string":
            return decode_escapes(text[2:-1], is_argument=False)
        if not node.child_count:
            return re.sub(r"\\(.)", r"\1", text)
        with self._deeper():
            if kind == "string":
                return self._string(node)
            if kind in _JOINED:
                return "".join(map(self._value, node.children))
            if kind == "variable_assignment":
                return self._assign(node)
            output = self._block(node.children, "")
        if kind == "command_substitution":
            return output.rstrip("\n") or text
        if kind == "process_substitution":
            self._files[text] = [output]
        return self._variable(text)

    def _string(self, node: Node) -> str:
        """Cuts the text out between the expansions, as the grammar's own pieces omit line ends."""
        source = node.text or b""
        pieces = []
        at = 1
        for part in node.named_children:
            if part.type == "string_content":
                continue
            text = part.text or b""
            start = part.end_byte - len(text.lstrip()) - node.start_byte
            pieces += [_unescape(source[at:start]), self._value(part)]
            at = part.end_byte - node.start_byte
        return "".join([*pieces, _unescape(source[at:-1])])

    def _assign(self, node: Node) -> str:
        name, operator, *values = node.children
        value = "".join(map(self._value, values))
        self._compound(name, "")
        before = self._variables.get(text_of(name), "") if operator.type == "+=" else ""
        self._variables[text_of(name)] = self._spend(before + value)
        return text_of(name) + text_of(operator) + value


def _with_expansions_apart(nodes: list[Node]) -> Iterator[Node]:
    """Of the pieces of a word, the shell splits only those that it has expanded."""
    for node in nodes:
        if node.type in ("concatenation", "command_name") and "$" in text_of(node):
            yield from _with_expansions_apart(node.children)
        else:
            yield node


def _unescape(quoted: bytes) -> str:
    return re.sub(r'\\([$`"\\])', r"\1", quoted.decode(errors="replace"))
