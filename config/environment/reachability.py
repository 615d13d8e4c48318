"""Whether GitHub can deliver webhooks to an address, judged from the URL alone."""

from enum import IntEnum
from ipaddress import ip_address
from urllib.parse import urlsplit

from config.environment.settings import Settings

PRIVATE_SUFFIXES = (".local", ".internal", ".lan", ".home.arpa", ".localdomain")


class NetworkScope(IntEnum):
    MACHINE = 1
    NETWORK = 2
    INTERNET = 3


def is_reachable_from_github(settings: Settings) -> bool:
    """Return whether GitHub can reach the service's `public_url`."""
    github_host, service_scope = _parse_host(settings.github_web_url), _classify_host(_parse_host(settings.public_url))
    if github_host == "github.com" or github_host.endswith(".ghe.com"):
        return service_scope is NetworkScope.INTERNET
    # An Enterprise Server may share a private network with the service, and a fake shares its machine.
    return service_scope >= min(_classify_host(github_host), NetworkScope.NETWORK)


def _parse_host(url: str) -> str:
    return (urlsplit(url).hostname or "").rstrip(".")


def _classify_host(host: str) -> NetworkScope:
    try:
        address = ip_address(host)
    except ValueError:
        return _classify_domain_name(host)
    if address.is_loopback or address.is_unspecified:
        return NetworkScope.MACHINE
    return NetworkScope.INTERNET if address.is_global else NetworkScope.NETWORK


def _classify_domain_name(host: str) -> NetworkScope:
    if host.rpartition(".")[2] == "localhost":
        return NetworkScope.MACHINE
    return NetworkScope.NETWORK if "." not in host or host.endswith(PRIVATE_SUFFIXES) else NetworkScope.INTERNET
