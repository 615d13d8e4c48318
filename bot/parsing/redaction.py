"""Removal of credential-shaped text from a failure, before it is stored or compared."""

from dataclasses import replace

import re2

from bot.domain.failure import Failure, rewrite_failure_text
from bot.parsing.secret_assignments import find_secret_spans

REDACTION_PLACEHOLDER = "[removed]"

# The first group of a pattern is the prefix that is kept. Narrowing one would split stored failure groups.
_SECRETS = (
    r"()-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|$)",
    r"()\b(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|sk_live_|sk-ant-|sk-proj-|npm_|pypi-)[\w.-]{30,}",
    r"()\b(?:AKIA|ASIA)[0-9A-Z]{16}\b",
    r"()\bAIza[\w-]{35}",
    r"()\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*",
    r"(://[^\s/:@]*:)[^\s/@]+@",
    r"""((?i:authorization)["']?\s*[:=]\s*["']?(?i:bearer|basic|token)\s+)[^\s"']+""",
    r"(\bBearer\s+)[\w.~+/=-]{20,}",
    r"""([?&](?i:sig|signature|x-amz-signature|token|access_token|key)=)[^\s&"']{8,}""",
    # A value that is quoted, or follows `=` with no space: `token = next(tokens)` is source code, not a secret.
    r"""((?i:password|passwd|secret|token|api[_-]?key|access[_-]?key)["']?\s*[:=]\s*["'])[^\s"']{8,}""",
    r"((?:PASSWORD|PASSWD|SECRET|TOKEN|_KEY|password|passwd)=)[\w+/=!#%&*-]{6,}",
)
# Credentials that only their position in a URL or a command identifies.
_POSITIONAL_SECRETS = (
    r"(hooks\.slack(?:-gov)?\.com\\?/(?:services|workflows|triggers)\\?/)[\w-](?:[\w/-]|\\/)+",
    r"((?:discord(?:app)?\.com/api(?:/v\d+)?/webhooks|office(?:365)?\.com/webhook(?:b2)?)/)[\w/@-]+",
    r"((?:hooks\.zapier\.com/hooks/catch|events\.pagerduty\.com/integration)/|api\.telegram\.org/bot)[\w/:-]+",
    r"(://)[\w-]{20,}@",
    r"(:\\/\\/[^\s/:@]*:)[^\s/@]+@",
    r"""(\bcurl\b[^\n]*? (?:-u|--user)[ =]?["']?[^\s:"']*:)[^\s"']+""",
    r"""(\b(?:mysql|mysqldump|mysqladmin|mariadb) (?:[^\n]*? )?-p["']?)[^\s"']+""",
    r"""(\b(?:sshpass|(?:docker|podman) login[^\n]*?) -p ?["']?)[^\s"']+""",
)
_PATTERNS = [re2.compile("|".join(patterns)) for patterns in (_SECRETS, _POSITIONAL_SECRETS)]


def redact_failure(failure: Failure) -> Failure:
    """Replace each credential in the text of `failure`, and of its logged version."""
    redacted = rewrite_failure_text(failure, redact_secrets)
    return replace(redacted, logged=redact_failure(failure.logged)) if failure.logged else redacted


def redact_secrets(text: str) -> str:
    """Replace each credential in `text` with `REDACTION_PLACEHOLDER`."""
    text = text.replace("\0", "")  # PostgreSQL cannot store it.
    for pattern in _PATTERNS:
        text = pattern.sub(
            lambda secret: secret[secret.lastindex] + REDACTION_PLACEHOLDER + "@" * secret[0].endswith("@"), text
        )
    kept_parts, position = [], 0
    for start, end in find_secret_spans(text):
        kept_parts.append(text[position:start])
        position = end
    return REDACTION_PLACEHOLDER.join([*kept_parts, text[position:]])
