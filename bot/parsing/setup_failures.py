"""Detection of failed setup code that several tests share, in the failures of any runner or report format."""

import re
from collections import defaultdict
from collections.abc import Iterable

from bot.domain.failure import Failure
from bot.parsing.lazy_regex import compile_regex

_SETUP_FUNCTION = (
    r"(?i:set_?up_?(?:class|module|package|suite|all|spec|BeforeClass|TestSuite)|before_?(?:all|class|suite|spec)"
    r"|OneTimeSetUp|(?:Class|Assembly)Init(?:ialize)?)"
)
_SETUP_FUNCTION_NAME = compile_regex(_SETUP_FUNCTION)
# Names under which a runner reports a hook. TestNG uses the name of the configuration method.
_HOOK_NAME = compile_regex(
    rf"(?:^|[.:#]|> )<?(?:{_SETUP_FUNCTION}|set[Uu]p|before(?:Test|Method)|classMethod|initializationError|TestMain)>?"
    r'(?:\(\))?$|"(?:before all|before each|after each)" hook|\[(?:Synchronized)?BeforeSuite\]|^test suite for <'
    r"|^setup_(?:file|suite)\b"
)
_SETUP_MESSAGE = compile_regex(
    r"\b(?:OneTime|TestFixture|Parent )SetUp(?::| failed)|(?:Class|Assembly) Initialization method "
    r"|(?:Class|Collection|Assembly) fixture type |did not have matching fixture data|Failed to load ApplicationContext"
    r"|Not run because a beforeAll|did not finish before its parent|but the event loop has already resolved"
)
# Framework frames and source lines that are not part of a `Failure`'s own frames.
_SETUP_OUTPUT = compile_regex(
    r"::setUpBeforeClass\(|\.invokeConfigurations\(|\[BeforeAll\]"
    r"|^ *@[\w.]*fixture\(.*scope=.(?:session|package|module|class)|Failure/Error: before\W+(?:all|context)\b",
    re.MULTILINE,
)
_SETUP_OUTPUT_KEYWORDS = ("BeforeClass", "invokeConfigurations", "BeforeAll", "fixture(", "Error: before")
_CODE_FRAME_BLOCK = compile_regex(r"^[ >]*\d+ ?\| *(?:test\.)?((?:before|after)\w*|it|test)\b[.(]", re.MULTILINE)
_CODE_FRAME_ERROR_LINE = compile_regex(r"^ *> *\d+ ?\|.*", re.MULTILINE)
_SOURCE_LOCATION = compile_regex(r"\.(?:[cm]?[jt]sx?|rb|java|kt|groovy|scala|cs|php):(?:line )?\d+")
_RUNNERS_THAT_NAME_HOOKS = ("jasmine", "mocha", "playwright", "vitest")
_NAME_SEPARATOR = compile_regex(r"[.:#]|> ")
_PROJECT_OR_PARAMETERS = compile_regex(r"^\[.*?\] › |^\|.*?\| |(?<=\w)[\[({].*| ?\[.*| with data set .*")


def has_setup_failure(failures: Iterable[Failure]) -> bool:
    """Return whether a persistent failure in `failures` comes from shared setup code, so that tests did not run.

    A failed per-test hook or fixture of one test does not count: no other test depends on it.
    """
    persistent_failures = [failure for failure in failures if failure.test and not failure.passed_on_retry]
    return any(map(_is_shared_setup_failure, persistent_failures)) or _has_shared_stack(persistent_failures)


def _is_shared_setup_failure(failure: Failure) -> bool:
    return bool(
        _HOOK_NAME.search(failure.test or "")
        or _SETUP_MESSAGE.search(failure.headline)
        or (any(word in failure.excerpt for word in _SETUP_OUTPUT_KEYWORDS) and _SETUP_OUTPUT.search(failure.excerpt))
        or any(_SETUP_FUNCTION_NAME.fullmatch(frame.function.rpartition(":")[2]) for frame in failure.frames)
        or _find_enclosing_block(failure) in ("beforeAll", "before")
    )


def _find_enclosing_block(failure: Failure) -> str | None:
    """Return the last hook or test call that a JavaScript code frame shows up to the line of the error."""
    error_line = "|" in failure.excerpt and _CODE_FRAME_ERROR_LINE.search(failure.excerpt)
    blocks = _CODE_FRAME_BLOCK.findall(failure.excerpt, 0, error_line.end()) if error_line else []
    return blocks[-1] if blocks else None


def _has_shared_stack(failures: list[Failure]) -> bool:
    """Return whether different tests failed with one stack trace that contains none of their bodies.

    Jest, RSpec and others copy a hook's error to each test that it prevented from running, without naming the hook.
    The parameters of one test count as one test.
    """
    tests_by_stack: defaultdict[object, set[str]] = defaultdict(set)
    for failure in failures:
        if not failure.frames or failure.runner in _RUNNERS_THAT_NAME_HOOKS or _is_in_test(failure):
            continue
        if locations := tuple(_SOURCE_LOCATION.findall(failure.excerpt)):
            stack = failure.error_type, failure.message, failure.frames, locations
            tests_by_stack[stack].add(_PROJECT_OR_PARAMETERS.sub("", failure.test or ""))
    return any(len(tests) > 1 for tests in tests_by_stack.values())


def _is_in_test(failure: Failure) -> bool:
    """Return whether the code frame shows a test call, or a frame's function is the test function."""
    function_name = _NAME_SEPARATOR.split(_PROJECT_OR_PARAMETERS.sub("", failure.test or ""))[-1].strip()
    has_test_frame = any(frame.function.rpartition(":")[2] == function_name for frame in failure.frames)
    return has_test_frame or _find_enclosing_block(failure) in ("it", "test")
