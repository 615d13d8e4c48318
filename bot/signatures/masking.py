"""Masking of the text that varies between occurrences of one failure, in one line of a message."""

import re

from bot.parsing.lazy_regex import compile_regex

_ROOT_DIRECTORIES = "home|Users|root|builds?|opt|usr|var|workspace|github|__w|mnt|srv|app|private|proc|go|runner"
_MONTHS = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
_START, _END = r"(?<![^\W_])", r"(?![^\W_])"  # Word boundaries that include the underscore.
# A substring that the line must contain, a pattern, and its replacement.
_MASKS = [
    (keyword, compile_regex(pattern), replacement)
    for keyword, pattern, replacement in (
        ("rr", r"\[(?:Errno|WinError) -?\d+\] | \(os error \d+\)", ""),
        ("-", r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.,]*(?:Z|[+-]\d\d:?\d\d)?", "#"),
        ("", rf"\b(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?(?:\d+ )?(?:{_MONTHS}) \d+", "#"),
        ("\\", r"(?<=[\w:.~-])\\+(?=[\w.@])", "/"),
        ("/", r"(?<![\w:/.])(?:(?:/private)?(?:/tmp|/var/folders)|[A-Z]:/\S*/Temp)/[^\s'\":,)]*", "<tmp>"),
        ("/", rf"(?<![\w:/.>])(?:file://)?(?:[A-Z]:|/(?:{_ROOT_DIRECTORIES}))/(?:[\w.@+~-]+/)*", ""),
        ("/", r"(?<![\w:/.>-])/?(?:[\w.@+~-]+/)+(?=[\w.-]+\.\w+(?::\d|:\[\d|\(\d))", ""),  # A source file's directory.
        # A line number, not a port.
        (":", r"(\.(?:py|[cm]?[jt]sx?|go|r[bs]|java|kt|scala|php|cs|exs?|c|cc|cpp|h)):\d+", r"\1:#"),
        ("@", r"(?<=\w)@[0-9a-f]{4,8}\b", "@#"),
        ("", rf"{_START}0x[0-9a-fA-F]+{_END}|[0-9a-fA-F]{{8}}(?:[-_][0-9a-fA-F]{{4}}){{3}}[-_][0-9a-fA-F]{{12}}", "#"),
        ("", rf"{_START}(?:(?=[a-f]*\d)[0-9a-f]{{7,}}|(?=[A-F]*\d)[0-9A-F]{{12,}}){_END}|\btmp[a-z0-9_]{{8}}\b", "#"),
        # Kubernetes' name suffixes, and names in which letters and digits alternate.
        ("", r"(?<=-)[b-df-hj-np-tv-xz2-9]{5,10}\b(?<!https)|\b(?=[a-z\d]*[a-z]\d+[a-z]+\d)[a-z\d]{5,}\b", "#"),
        ("", r"\b\d+(?:\.\d+){3}\b|\[::1?\]|(?<![\w:])::1\b|\blocalhost\b", "#"),
    )
]  # fmt: skip

# The default ports of databases, brokers and other servers. Any other port may be ephemeral.
_SERVICE_PORTS = (
    "1433|1521|1883|2181|2375|2376|2379|3000|3306|3307|4222|4317|4444|4566|5000|5432|5433|5672|6379|6380|6443|6650"
    "|7687|8080|8086|8123|8200|8443|8500|9000|9042|9090|9092|9200|9300|11211|26257|26379|27017|50051|61616"
)
_PRIVILEGED_PORTS = "21|22|25|53|80|389|443|587"
_SIGNIFICANT_NUMBERS = (
    r"\b(?:[ra]?tol|tolerance|eps(?:ilon)?)[=: ]{1,2}\d[\d.e+-]*(?<=\d)|\b(?:u?int|float|complex|utf-?|sha)\d+"
    r"|\b(?:signal|exit status|[Cc]ode|SQLSTATE)(?: ?[:=])? ?-?\d{1,5}\b|\b(?:E|TS|CS|ORA-)\d{3,5}\b"
    r"|\(\d+ failures\)"
    rf"|(?:#:|#['\"], |\b[Pp]ort[ =:]{{1,2}})(?:{_SERVICE_PORTS}|{_PRIVILEGED_PORTS})\b"
    rf"|(?<=[a-z])(?::|['\"], )(?:{_SERVICE_PORTS})\b"
)
_UNIT = r" ?(?:[mnµu]?s|m|h|(?:milli|nano)?sec(?:ond)?s?|min(?:ute)?s?|[kKMG]i?B)(?![a-zA-Z])"
_NUMBER = compile_regex(rf"({_SIGNIFICANT_NUMBERS})|(?:(?<![\w#])-)?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?(?:{_UNIT})?")
_NUMBER_SEQUENCE = compile_regex(r"#\.?(?:,? ?(?:#\.?|\.\.\.))+")
_COLLECTION_ITEMS = compile_regex(r"(?<=[\[{])[^\[\]{}]+(?=[\]}])")


def mask_variable_text(line: str) -> str:
    """Replace timestamps, paths, ids, addresses and measured numbers in `line`, and sort the items of collections."""
    for keyword, pattern, replacement in _MASKS:
        if keyword in line:
            line = pattern.sub(replacement, line)
    line = _NUMBER_SEQUENCE.sub("#", _NUMBER.sub(lambda match: match[1] or "#", line))
    return _COLLECTION_ITEMS.sub(_sort_items, line)


def _sort_items(match: re.Match[str]) -> str:
    separator = ", " if ", " in match[0] else " "
    return separator.join(sorted(match[0].strip().split(separator)))
