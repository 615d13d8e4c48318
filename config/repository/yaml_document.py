"""A YAML document as plain values, with the line number of each."""

import yaml

from config.repository.errors import InvalidSettingsError, KeyPath, SettingsValidationError, quote_settings_text

MAX_DOCUMENT_BYTES = 64 * 1024
MAX_DEPTH = 16
MAX_DEPTH_MESSAGES = "The file is nested too deeply.", f"Use at most {MAX_DEPTH} levels."
SYNTAX_FIXES = {
    "'\\t'": "Indent with spaces, not tabs.",
    "'`'": "Remove the Markdown fence around the settings.",
    "alias": "Put quotes around a value that starts with *.",
    "single document": "Remove the `---` line.",
}


class YamlDocument:
    """Scalars stay text, so the schema alone decides their types: a label `no` or `1.10` survives."""

    def __init__(self, data: bytes) -> None:
        self.duplicate_key_errors: list[SettingsValidationError] = []
        self._lines: dict[KeyPath, int] = {}
        self._remaining_size = 2 * MAX_DOCUMENT_BYTES  # for the text once its aliases are expanded
        root = _compose_document(data)
        value = None if root is None else self._convert_node(root, ())
        self.value = {} if value is None else value

    def get_line_number(self, location: KeyPath) -> int:
        while location and location not in self._lines:
            location = location[:-1]
        return self._lines.get(location, 1)

    def _convert_node(self, node: yaml.Node, location: KeyPath) -> object:
        self._check_limits(node, location)
        self._lines.setdefault(location, _get_node_line(node))
        if isinstance(node, yaml.MappingNode):
            return self._convert_mapping(node, location)
        if isinstance(node, yaml.SequenceNode):
            return [self._convert_node(item, (*location, index)) for index, item in enumerate(node.value)]
        if node.tag.startswith("!"):
            raise InvalidSettingsError(
                SettingsValidationError(
                    _get_node_line(node), "YAML reads a leading ! as a tag.", "Put quotes around it."
                )
            )
        return None if node.tag.endswith(":null") else node.value

    def _convert_mapping(self, node: yaml.MappingNode, location: KeyPath) -> dict[str, object]:
        values: dict[str, object] = {}
        for key_node, value_node in node.value:
            key = str(self._convert_node(key_node, location)).encode(errors="replace").decode()
            if key in values:
                fix = f"Merge it with the one on line {self._lines[*location, key]}."
                self.duplicate_key_errors.append(
                    SettingsValidationError(_get_node_line(key_node), f"{quote_settings_text(key)} is set twice.", fix)
                )
            self._lines[*location, key] = _get_node_line(key_node)
            values[key] = self._convert_node(value_node, (*location, key))
        # A key with nothing after it, as when a section's lines are commented out, keeps its default.
        return {key: value for key, value in values.items() if value is not None}

    def _check_limits(self, node: yaml.Node, location: KeyPath) -> None:
        self._remaining_size -= 1 + len(node.value)
        if self._remaining_size < 0:
            raise InvalidSettingsError(
                SettingsValidationError(_get_node_line(node), "Aliases make the file too large.", "Use fewer aliases.")
            )
        if len(location) > MAX_DEPTH:
            raise InvalidSettingsError(SettingsValidationError(_get_node_line(node), *MAX_DEPTH_MESSAGES))


def _get_node_line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def _compose_document(data: bytes) -> yaml.Node | None:
    if len(data) > MAX_DOCUMENT_BYTES:
        raise InvalidSettingsError(
            SettingsValidationError(1, f"The file is larger than {MAX_DOCUMENT_BYTES // 1024} KB.", "Shorten it.")
        )
    try:
        root: yaml.Node | None = yaml.compose(data, Loader=yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        raise InvalidSettingsError(_find_no_break_space(data) or _convert_syntax_error(error)) from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise InvalidSettingsError(
            SettingsValidationError(line, "This is not plain UTF-8 text.", "Save the file as UTF-8.")
        ) from None
    except RecursionError:
        raise InvalidSettingsError(SettingsValidationError(1, *MAX_DEPTH_MESSAGES)) from None
    except ValueError, OverflowError:
        raise InvalidSettingsError(
            SettingsValidationError(1, "A \\U escape names no character.", "Use single quotes.")
        ) from None
    return root


def _find_no_break_space(data: bytes) -> SettingsValidationError | None:
    """Return an error for the first no-break space, which is invisible and comes with text copied from web pages."""
    before, space, _ = data.partition("\N{NO-BREAK SPACE}".encode())
    line = before.count(b"\n") + 1
    return SettingsValidationError(line, "This line holds a no-break space.", "Retype its spaces.") if space else None


def _convert_syntax_error(error: yaml.MarkedYAMLError) -> SettingsValidationError:
    reason = ", ".join(filter(None, (error.context, error.problem)))
    fix = next((fix for keyword, fix in SYNTAX_FIXES.items() if keyword in reason), None)
    # An open quote or bracket, or a missing colon, is only noticed further down.
    is_detected_late = error.context and any(
        keyword in error.context for keyword in ("quoted", "flow seq", "flow map", "key")
    )
    mark = error.context_mark if is_detected_late else error.problem_mark
    line = mark.line + 1 if mark else 1
    if fix:
        return SettingsValidationError(line, "This is not valid YAML.", fix)
    problem = f"This is not valid YAML: {quote_settings_text(error.problem or reason)}."
    return SettingsValidationError(line, problem, "Check the indentation, colons, quotes and brackets.")
