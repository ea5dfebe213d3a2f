"""spaCy pipelines, found and fetched without importing spaCy."""

import importlib.metadata
import json
import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement

from recli.shared.downloads import conda
from recli.shared.errors import InputError
from recli.shared.hashing import content_key, file_digest
from recli.shared.site import Site


@dataclass(frozen=True)
class Parser:
    """A published pipeline at a version, or a folder with the hash of its files."""

    source: str
    revision: str
    language: str

    @property
    def is_folder(self) -> bool:
        return Path(self.source).is_absolute()

    @property
    def identity(self) -> list[str]:
        return [self.revision] if self.is_folder else [self.source, self.revision]


PUBLISHED_NAME = re.compile(r"([a-z]{2,3})_(core|dep)_\w+")
ENGLISH = Parser("en_core_web_sm", "3.8.0", "en")


def resolve_parser(name: str | None) -> Parser:
    if name is None:
        return ENGLISH
    folder = Path(name).expanduser()
    if folder.is_dir():
        try:
            meta = json.loads((folder / "meta.json").read_bytes())
            language, has_parser = meta["lang"], "parser" in meta["pipeline"]
        except OSError, ValueError, KeyError, TypeError:
            raise InputError(
                f"{folder} is not a spaCy pipeline. Name the folder that holds its meta.json."
            ) from None
        if not has_parser:
            raise InputError(f"{folder} has no dependency parser. Name a pipeline that has one.")
        return Parser(str(folder.resolve()), _digest(folder), language)
    if not (match := PUBLISHED_NAME.fullmatch(name.lower())):
        raise InputError(
            f"--parser {name!r} is neither a folder nor a spaCy pipeline with a dependency parser, "
            "such as de_core_news_sm."
        )
    return Parser(name.lower(), ENGLISH.revision, match[1])


def has_parser(parser: Parser, site: Site) -> bool:
    is_here = parser.is_folder or _installed(parser)
    return bool(is_here) or conda.is_installed(_package(parser), site)


def check_requirements(parser: Parser, site: Site) -> None:
    """Of a pipeline that is here already. It downloads nothing."""
    if has_parser(parser, site):
        fetch_parser(parser, site)


def fetch_parser(parser: Parser, site: Site) -> Path:
    """The pipeline's folder, once the packages that it needs are installed."""
    folder = _folder_of(parser, site)
    wanted = json.loads((folder / "meta.json").read_bytes()).get("requirements") or ()
    if missing := [str(own) for own in map(Requirement, wanted) if not _is_met(own)]:
        command = shlex.join([sys.executable, "-m", "pip", "install", *missing])
        raise InputError(
            f"The parser {parser.source} needs {' and '.join(missing)}. On each machine that "
            f"parses, run:\n  {command}"
        )
    return folder


def _is_met(requirement: Requirement) -> bool:
    if requirement.marker and not requirement.marker.evaluate():
        return True
    try:
        version = importlib.metadata.version(requirement.name)
    except importlib.metadata.PackageNotFoundError:
        return False
    return requirement.specifier.contains(version, prereleases=True)


def _folder_of(parser: Parser, site: Site) -> Path:
    """Published pipelines are not on PyPI, so they come from conda-forge."""
    if parser.is_folder:
        if _digest(Path(parser.source)) != parser.revision:
            raise InputError(
                f"{parser.source} is missing on this machine, or has changed since the grid was "
                "submitted. Put the same files there, or submit the grid again."
            )
        return Path(parser.source)
    if (packages := _installed(parser)) is None:
        prefix = conda.install_once(
            _package(parser),
            site,
            lambda to: conda.unpack_spacy_model(to, parser.source, parser.revision, to.parent),
            f"Check the name and the network, or run `python -m spacy download {parser.source}` in "
            "recli's environment.",
        )
        packages = prefix / "site-packages"
    return packages / parser.source / f"{parser.source}-{parser.revision}"


def _package(parser: Parser) -> str:
    return f"spacy-model-{parser.source}-{parser.revision}"


def _installed(parser: Parser) -> Path | None:
    try:
        found = importlib.metadata.distribution(parser.source)
    except importlib.metadata.PackageNotFoundError:
        return None
    return Path(str(found.locate_file(""))) if found.version == parser.revision else None


def _digest(folder: Path) -> str:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return content_key({str(path.relative_to(folder)): file_digest(path) for path in files})
