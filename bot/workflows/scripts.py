"""Deciding whether a step's script only computes an exit status from its inputs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

lazy from tree_sitter import Node, Parser

from bot.parsing.shell.parser import MAX_SCRIPT_LENGTH, get_bash_language, get_node_text
from bot.workflows.expressions import split_template
from bot.workflows.model import Step

_BUILTINS = frozenset(
    {"echo", "printf", "exit", "true", "false", ":", "set", "test", "read", "break", "continue", "tr"}
)
# A filter with more operands than this reads a file.
_MAX_OPERAND_COUNTS = frozendict(jq=1, grep=1, cat=0, wc=0, sort=0, uniq=0, tee=1)
_FILE_OPTION = re.compile(r"-[a-zA-Z]*f[a-zA-Z]*|--(?:\w*file|from-file|recursive|dereference).*")
_VALUE_TESTS = frozenset({"-n", "-z", "-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-a", "-o"})
_OUTPUT_VARIABLES = frozenset({"GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT"})
_JAVASCRIPT_IO = re.compile(
    r"\b(?:github|context|octokit|exec|io|glob)\s*[.\[]|\b(?:await|import|process(?!\.env\.))\b"
)
_JAVASCRIPT_FUNCTIONS = re.compile(
    r"if|for|of|return|parse|stringify|entries|values|keys|filter|map|some|every|find|forEach|includes|join|push"
    r"|setFailed|info|error|warning|log|Error"
)


@dataclass(frozen=True, slots=True)
class PureScript:
    """A script that reads no file, uses no network and starts no program other than a text filter."""

    text: str
    variables: frozenset[str]  # the environment variables that it reads
    has_condition: bool


def find_pure_script(step: Step) -> PureScript | None:
    """Return the shell or github-script code of `step` if it is pure, otherwise None."""
    if step.action == "actions/github-script":
        return _analyze_javascript(step.inputs.get("script", ""))
    return _analyze_shell(step.script) if is_shell_step(step) else None


def is_shell_step(step: Step) -> bool:
    return 0 < len(step.script) <= MAX_SCRIPT_LENGTH and bool(re.match(r"(?:ba)?sh\b|$", step.shell))


def mask_expressions(script: str) -> str:
    """Return `script` with a plain word in place of each `${{ }}`, which is not valid shell syntax."""
    return "EXPRESSION".join(split_template(script)[::2])


def list_commands(script: str) -> list[list[str]]:
    """Return the words of every command in `script`, including the utilities that `parse_script` omits."""
    return [_get_words(node) for node in _walk_script(script) if node.type == "command"]


def _walk_script(script: str) -> Iterator[Node]:
    nodes = [Parser(get_bash_language()).parse(mask_expressions(script).encode(errors="replace")).root_node]
    while nodes:
        yield (node := nodes.pop())
        nodes += reversed(node.children)


def _get_words(command: Node) -> list[str]:
    return list(map(get_node_text, [command.child_by_field_name("name"), *command.children_by_field_name("argument")]))


def _analyze_shell(script: str) -> PureScript | None:
    read_names, assigned_names, has_condition = set[str](), set(_OUTPUT_VARIABLES), False
    for node in _walk_script(script):
        if node.has_error or not _is_pure_node(node):
            return None
        has_condition |= node.type in ("test_command", "case_statement")
        if node.type == "command":
            program, *arguments = _get_words(node)
            has_condition |= program in ("test", "jq", "grep") or (program == "exit" and "$" in "".join(arguments))
            assigned_names.update(arguments if program == "read" else ())
        elif node.type == "variable_name" and node.parent:
            is_assigned = node.parent.type in ("variable_assignment", "for_statement")
            name, value = get_node_text(node), get_node_text(node.parent.child_by_field_name("value"))
            if is_assigned and not re.search(rf"\b{re.escape(name)}\b", value):  # `X=${X:-0}` reads the environment.
                assigned_names.add(name)
            elif name not in assigned_names:
                read_names.add(name)
    read_names.update(re.findall(r"(?:\benv|\$ENV)\.(\w+)", mask_expressions(script)))  # in a jq filter
    return PureScript(script, frozenset(read_names), has_condition)


def _is_pure_node(node: Node) -> bool:
    match node.type:
        case "command":
            return _is_pure_command(*_get_words(node))
        case "test_operator":
            return get_node_text(node) in _VALUE_TESTS
        case "file_redirect":
            return "<" not in get_node_text(node)
        case "word":  # A glob lists files.
            return not re.search(r"[*?]", get_node_text(node))
    return True


def _is_pure_command(program: str, *arguments: str) -> bool:
    options = [word for word in arguments if word.startswith("-")]
    if program == "test":
        return _VALUE_TESTS.issuperset(options)
    if program not in _MAX_OPERAND_COUNTS:
        return program in _BUILTINS
    if any(map(_FILE_OPTION.fullmatch, options)) or (program == "grep" and re.search(r"[rRe]", "".join(options))):
        return False
    operand_count = len(arguments) - len(options) - 2 * sum(option in ("--arg", "--argjson") for option in options)
    return operand_count <= _MAX_OPERAND_COUNTS[program]


def _analyze_javascript(script: str) -> PureScript | None:
    code = mask_expressions(script)
    called_names = re.findall(r"(?<![\w$])([\w$]++|[\])])\s*+\(", code)
    if _JAVASCRIPT_IO.search(code) or not all(map(_JAVASCRIPT_FUNCTIONS.fullmatch, called_names)):
        return None
    return PureScript(script, frozenset(re.findall(r"process\.env\.(\w+)", code)), "if" in called_names)
