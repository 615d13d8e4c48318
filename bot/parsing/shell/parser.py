"""Parsing a shell script into the checking commands that it contains."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache

lazy import tree_sitter_bash
lazy from tree_sitter import Language, Node, Parser

from bot.parsing.lazy_regex import compile_regex
from bot.parsing.shell.programs import LINTERS, Invocation, Role, classify_command

MAX_SCRIPT_LENGTH = 64 * 1024
_MAX_DEPTH = 150  # Each `&&` of a chain is one level.
_MAX_NODES = 20_000
_MAX_WORDS = 200
_EXEC_ID = 0  # No node has this id.
_SIMPLE_COMMAND = compile_regex(  # without quoting, expansion, operators or keywords
    r"(?!(?:if|then|el\w+|fi|for|while|until|do|done|case|esac|function|set|exec|export|unset|local|declare|readonly)\b)"
    r"[\w./-]+(?: [\w./:@,+= -]*)?"
)
_VARIABLE = compile_regex(r"\$\{?(\w+)\}?")
_DISCARDS_STATUS = compile_regex(r"(?:true|:|exit 0|echo [^>;&]*)")
_EXITS = compile_regex(r"\b(?:exit|return|false)\b")
_ASSIGNS = compile_regex(r"\w\+?=|\+\+|>>|\btouch\b")


class OnFailure(Enum):
    EXIT = auto()  # The script ends.
    RECORD = auto()  # The script continues, and can fail later because of it: `check || status=1`.
    CONTINUE = auto()  # The script continues: `set +e`, a condition, or a retry.
    IGNORE = auto()  # Its exit status is discarded: `check || true`.


@dataclass(frozen=True, slots=True)
class Context:
    """The position of a command in its script's control flow."""

    on_failure: OnFailure = OnFailure.EXIT
    branches: tuple[tuple[int, int], ...] = ()  # for each enclosing conditional: its node id and the branch index
    iteration_count: int | None = 1  # None in a loop over values that the script does not list
    depth: int = 0

    def enter_branch(self, node: Node, index: int) -> Context:
        return replace(self, branches=(*self.branches, (node.id, index)))

    def is_alternative_to(self, other: Context) -> bool:
        """Return whether this context and `other` are alternatives, of which a passing run executes only one."""
        branches = dict(self.branches)
        return any(branches.get(node_id, index) != index for node_id, index in other.branches)


@dataclass(frozen=True, slots=True)
class ShellCommand:
    invocation: Invocation
    text: str  # on one line, with its variable assignments and with known variables expanded
    context: Context


class ScriptLimitError(Exception):
    """The script exceeds MAX_SCRIPT_LENGTH, _MAX_DEPTH or _MAX_NODES."""


def parse_script(script: str, environment: Mapping[str, str], *, errexit: bool = True) -> list[ShellCommand]:
    """Return the commands of `script` that check something, in source order. `errexit` is the shell's `-e`."""
    return list(_ScriptVisitor(environment, errexit).visit_script(script, Context()))


@cache
def get_bash_language() -> Language:
    return Language(tree_sitter_bash.language())


def get_node_text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


class _ScriptVisitor:
    def __init__(self, environment: Mapping[str, str], errexit: bool) -> None:
        self._variables = {"BASH": "bash", **environment}
        self._functions: dict[str, Node] = {}
        self._errexit = errexit
        self._node_count = 0
        self._remaining_length = 2 * MAX_SCRIPT_LENGTH  # includes the scripts of `sh -c`

    def visit_script(self, script: str, context: Context) -> Iterator[ShellCommand]:
        self._remaining_length -= len(script)
        if len(script) > MAX_SCRIPT_LENGTH or self._remaining_length < 0:
            raise ScriptLimitError
        if _SIMPLE_COMMAND.fullmatch(script) and not self._functions:  # A fast path for most echoed commands.
            yield from self._visit_words(script.split()[:_MAX_WORDS], [], context)
        else:
            tree = Parser(get_bash_language()).parse(script.encode(errors="replace"))
            yield from self._visit_node(tree.root_node, context)

    def _visit_node(self, node: Node, context: Context) -> Iterator[ShellCommand]:
        self._node_count += 1
        if context.depth > _MAX_DEPTH or self._node_count > _MAX_NODES:
            raise ScriptLimitError
        context = Context(context.on_failure, context.branches, context.iteration_count, context.depth + 1)
        match node.type:
            case "command":
                yield from self._visit_command(node, context)
            case "variable_assignment":
                name, value = node.child_by_field_name("name"), node.child_by_field_name("value")
                self._variables[get_node_text(name)] = " ".join(self._expand_word(value)) if value else ""
                yield from self._visit_children(node, context)
            case "function_definition":
                self._functions[get_node_text(node.child_by_field_name("name"))] = node.children[-1]
            case "list" if any(child.type == "||" for child in node.children):
                yield from self._visit_or_list(node, context)
            case "if_statement":
                yield from self._visit_if(node, context)
            case "case_item" if node.parent:
                yield from self._visit_children(node, context.enter_branch(node.parent, node.id))
            case "for_statement" | "c_style_for_statement" | "while_statement":
                yield from self._visit_loop(node, context)
            case "test_command":
                if context.on_failure is OnFailure.EXIT and node.parent and node.parent.type != "list":
                    yield ShellCommand(Invocation("test", Role.CHECK), "", context)
            case "process_substitution":  # Its exit status is lost.
                pass
            case _:
                yield from self._visit_children(node, context)

    def _visit_children(self, node: Node, context: Context) -> Iterator[ShellCommand]:
        children = node.named_children
        for index, child in enumerate(children):
            following = children[index + 1] if index + 1 < len(children) else None
            reads_status = following and following.type != "comment" and "$?" in get_node_text(following)[:100]
            is_background = child.next_sibling is not None and child.next_sibling.type == "&"
            if reads_status and not self._errexit:
                yield from self._visit_node(child, replace(context, on_failure=OnFailure.RECORD))
            elif is_background or (node.type == "pipeline" and index):
                # A server or an output filter checks nothing, though any of these may be what ran the tests.
                for command in self._visit_node(child, context):
                    is_check = command.invocation.role is Role.RUNNER or command.invocation.name in LINTERS
                    ignored_context = replace(command.context, on_failure=OnFailure.IGNORE)
                    yield command if is_check else replace(command, context=ignored_context)
            else:
                yield from self._visit_node(child, context)

    def _visit_or_list(self, node: Node, context: Context) -> Iterator[ShellCommand]:
        left, right = node.named_children[0], node.named_children[-1]
        handler = get_node_text(right)
        if _DISCARDS_STATUS.fullmatch(handler) and not (node.parent and node.parent.type == "redirected_statement"):
            on_failure = OnFailure.IGNORE
        elif _EXITS.search(handler):
            on_failure = context.on_failure
        else:
            program = handler.partition(" ")[0]
            is_recorded = _ASSIGNS.search(handler) or program == "echo" or program in self._functions
            on_failure = OnFailure.RECORD if is_recorded else OnFailure.CONTINUE
        yield from self._visit_node(left, replace(context.enter_branch(node, 0), on_failure=on_failure))
        yield from self._visit_node(right, context.enter_branch(node, 1))

    def _visit_if(self, node: Node, context: Context) -> Iterator[ShellCommand]:
        """A condition is in the branch that runs when it succeeds."""
        conditions = [child for child in node.children_by_field_name("condition") if child.is_named]
        body = [child for child in node.named_children if child not in conditions]
        is_recorded = any(_ASSIGNS.search(get_node_text(child)) for child in body)
        for condition in conditions:
            branch = context.enter_branch(node, -1 if condition.type == "negated_command" else 0)
            commands = self._visit_node(
                condition, replace(branch, on_failure=OnFailure.RECORD if is_recorded else OnFailure.CONTINUE)
            )
            yield from (command for command in commands if command.invocation.name not in ("test", "grep"))
        for child in body:
            index = {"elif_clause": child.id, "else_clause": -1}.get(child.type, 0)
            yield from self._visit_node(child, context.enter_branch(node, index))

    def _visit_loop(self, node: Node, context: Context) -> Iterator[ShellCommand]:
        values = [get_node_text(value) for value in node.children_by_field_name("value")]
        is_literal = bool(values) and context.iteration_count == 1 and not re.search(r"[$*?{`]", "".join(values))
        is_retry = node.children[0].type == "until" or re.search(r"\bbreak\b|\bexit 0\b", get_node_text(node))
        if not is_retry:
            context = replace(context, iteration_count=len(values) if is_literal else None)
        self._variables.pop(get_node_text(node.child_by_field_name("variable")), None)
        yield from self._visit_children(node, context)

    def _visit_command(self, node: Node, context: Context) -> Iterator[ShellCommand]:
        name = node.child_by_field_name("name")
        parts = [*(name.named_children if name else ()), *node.children_by_field_name("argument")]
        words = [word for part in parts[:_MAX_WORDS] for word in self._expand_word(part)][:_MAX_WORDS]
        if not words:
            return
        if words[0] in self._functions:
            yield from self._visit_node(self._functions[words[0]], context)
            return
        if words[0] == "set":
            for word in words[1:]:
                self._errexit = word[0] == "-" if re.fullmatch(r"[-+][a-z]*e[a-z]*", word) else self._errexit
        if words[0] == "exec":  # It replaces the shell, so a run executes at most one `exec`.
            context = replace(context, branches=(*context.branches, (_EXEC_ID, node.id)))
        assignments = [get_node_text(child) for child in node.named_children if child.type == "variable_assignment"]
        yield from self._visit_words(words, assignments, context)

    def _visit_words(self, words: list[str], assignments: list[str], context: Context) -> Iterator[ShellCommand]:
        if context.on_failure is OnFailure.EXIT and not self._errexit:
            context = replace(context, on_failure=OnFailure.CONTINUE)
        for invocation in classify_command(words):
            if invocation.script:
                yield from self.visit_script(invocation.script, context)
            elif invocation.role is not Role.NO_CHECK:
                yield ShellCommand(invocation, " ".join([*assignments, *words]), context)

    def _expand_word(self, node: Node) -> list[str]:
        """Return the words that `node` expands to, as far as its variables are known."""
        text = get_node_text(node)
        if node.type == "raw_string":
            return [text[1:-1]]
        if node.type == "concatenation":
            return ["".join(word for child in node.named_children for word in self._expand_word(child))]
        text = _VARIABLE.sub(lambda match: self._variables.get(match[1], match[0])[:1000], text)[:MAX_SCRIPT_LENGTH]
        return [text[1:-1]] if node.type == "string" else text.split()
