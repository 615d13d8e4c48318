"""Regular expressions that are compiled on first use.

The parsers define hundreds, of which one log needs a few. Compiling all at import would take longer than parsing it.
"""

import re
from typing import Any, cast


def compile_regex[T: (str, bytes)](pattern: T, flags: int = 0) -> re.Pattern[T]:
    """Return a proxy for `re.compile(pattern, flags)`. Call its methods: the functions of `re` do not accept it."""
    return cast("re.Pattern[T]", LazyRegex(pattern, flags))


class LazyRegex:
    def __init__(self, pattern: str | bytes, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        """Return the compiled pattern's attribute `name`, and store it so that later lookups bypass this method."""
        if name.startswith("_"):
            raise AttributeError(name)
        value = vars(self)[name] = getattr(re.compile(self.pattern, self._flags), name)
        return value
