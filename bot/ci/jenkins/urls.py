"""Parses build URLs. Only job names and a build number are extracted, since anyone who can push may set the URL."""

import re
from dataclasses import dataclass
from urllib.parse import quote, unquote, urlsplit

# Any other page of a build, such as its coverage, represents a separate result.
_CLASSIC_PATH = re.compile(
    r"(?:/view/[^/]+)*(?P<jobs>(?:/job/[^/]+)+)/(?P<number>[0-9]{1,9})"
    r"(?:/(?:display/redirect|console\w*|testReport(?:/.*)?|stages|pipeline-[\w-]+))?/?"
)
_BLUE_OCEAN_PATH = re.compile(
    r"/blue/organizations/[^/]+/(?P<pipeline>[^/]+)/detail/(?P<branch>[^/]+)/(?P<number>[0-9]{1,9})"
    r"(?:/(?:pipeline(?:/\d+)?|tests))?/?"
)
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


@dataclass(frozen=True)
class BuildAddress:
    names: tuple[str, ...]  # The names of the enclosing Jenkins folders, then of the job.
    number: int

    @property
    def job_path(self) -> str:
        return "/".join(f"job/{quote(name, safe='')}" for name in self.names)

    @property
    def path(self) -> str:
        return f"{self.job_path}/{self.number}"

    def build_blue_ocean_path(self, *, multibranch: bool) -> str:
        *parent_names, job = (quote(name, safe="") for name in self.names)
        parts = [
            *(f"pipelines/{name}" for name in parent_names),
            f"{'branches' if multibranch else 'pipelines'}/{job}",
        ]
        return f"blue/rest/organizations/jenkins/{'/'.join(parts)}/runs/{self.number}"


def parse_build_addresses(url: str, root_url: str | None) -> list[BuildAddress]:
    """List the builds under `root_url` that `url` may refer to, most likely first."""
    path = _get_relative_path(url, root_url) if root_url else ""
    if match := _CLASSIC_PATH.fullmatch(path):
        jobs = [tuple(map(unquote, match["jobs"].split("/")[2::2]))]
    elif match := _BLUE_OCEAN_PATH.fullmatch(path):
        pipeline, branch = tuple(unquote(match["pipeline"]).split("/")), unquote(match["branch"])
        # A plain job repeats its name in the position of the branch.
        jobs = [pipeline] * (branch == pipeline[-1]) + [(*pipeline, branch.replace("%", "%25").replace("/", "%2F"))]
    else:
        return []
    return [BuildAddress(names, int(match["number"])) for names in jobs if all(map(_is_valid_name, names))]


def is_job_url(url: str, root_url: str | None) -> bool:
    return bool(
        root_url and re.fullmatch(r"(?:/job/[^/]+)+(?:/display/redirect)?/?", _get_relative_path(url, root_url))
    )


def _get_relative_path(url: str, root_url: str) -> str:
    try:
        (*origin, path), (*root_origin, root_path) = _split_url(url), _split_url(root_url)
    except ValueError:
        return ""
    return path.removeprefix(root_path) if origin == root_origin and path.startswith(f"{root_path}/") else ""


def _split_url(url: str) -> tuple[str, str, str]:
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.lower().removesuffix(_DEFAULT_PORTS.get(parts.scheme, "")), parts.path


def _is_valid_name(name: str) -> bool:
    return name not in ("", ".", "..") and not re.search(r"[/\\;]", name)
