"""Validated types for environment variables. No error message repeats a value, because it may be a secret."""

import re
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import SplitResult, parse_qsl, urlencode, urlsplit

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from pydantic import AfterValidator, BeforeValidator, ValidationInfo

DEFAULT_GITHUB_API_URL = "https://api.github.com"


def _split_url(url: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        raise ValueError("has a malformed host or port") from None
    return parts


def _normalize_web_url(url: str) -> str:
    parts = _split_url(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"\s", url):
        raise ValueError("is not an http:// or https:// address")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("holds a login, a query or a fragment")
    return f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}"


def _validate_api_url(url: str) -> str:
    if urlsplit(url).hostname in ("github.com", "www.github.com", "api.github.com") and url != DEFAULT_GITHUB_API_URL:
        raise ValueError("names github.com, but not its API")
    return url


def _normalize_database_url(url: str) -> str:
    if url.startswith("sqlite:///"):
        return url
    if not re.match(r"postgres(ql)?(\+psycopg)?://", url):
        raise ValueError("is not a PostgreSQL address")
    _split_url(url)
    # Heroku and others write postgres://, which SQLAlchemy rejects.
    return f"postgresql+psycopg://{url.partition('://')[2]}"


def _normalize_redis_url(url: str, info: ValidationInfo) -> str:
    parts = _split_url(url)
    if parts.scheme not in ("redis", "rediss") or not parts.hostname:
        raise ValueError("is not a redis:// or rediss:// address")
    options = dict(parse_qsl(parts.query))
    if parts.scheme == "redis":
        if any(name.startswith("ssl_") for name in options):
            raise ValueError("has options for TLS, but does not start with rediss://")
        return url
    # Celery checks no certificate unless it is told to, and accepts values that redis-py does not.
    default = "required" if info.data.get("redis_verify_tls", True) else "none"
    options["ssl_cert_reqs"] = options.get("ssl_cert_reqs", default).lower().removeprefix("cert_")
    if options["ssl_cert_reqs"] not in ("required", "optional", "none"):
        raise ValueError("has an ssl_cert_reqs other than required, optional or none")
    return parts._replace(query=urlencode(options, safe="/")).geturl()


def _normalize_private_key(text: str) -> str:
    pem = re.sub(r"(?:\\[rn]|[\r\n])+", "\n", text.strip("\ufeff\"'")).strip() + "\n"
    try:
        key = load_pem_private_key(pem.encode(), password=None, unsafe_skip_rsa_key_validation=True)
    except ValueError, TypeError, UnsupportedAlgorithm:
        raise ValueError("is not an unencrypted private key in PEM form") from None
    if not isinstance(key, RSAPrivateKey):
        raise ValueError("is not an RSA key")
    return pem


WebUrl = Annotated[str, AfterValidator(_normalize_web_url)]
ApiUrl = Annotated[WebUrl, AfterValidator(_validate_api_url)]
DatabaseUrl = Annotated[str, AfterValidator(_normalize_database_url)]
RedisUrl = Annotated[str, AfterValidator(_normalize_redis_url)]
PrivateKey = Annotated[str, AfterValidator(_normalize_private_key)]
LogLevel = Annotated[Literal["DEBUG", "INFO", "WARNING", "ERROR"], BeforeValidator(str.upper)]
DirectoryPath = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
