"""Published files, fetched on request into the user's cache and checked against their known SHA-256."""

import hashlib
import os
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs

from epibridge.errors import EpibridgeError
from epibridge.hookspecs import PublishedFile
from epibridge.record import note
from epibridge.registry import registry

_TIMEOUT_SECONDS = 30


def cache_folder() -> Path:
    """Where downloads are kept: ``EPIBRIDGE_CACHE``, or the user's cache folder."""
    return Path(os.environ.get("EPIBRIDGE_CACHE") or platformdirs.user_cache_path("epibridge")).expanduser().absolute()


def downloaded(name: str) -> Path | None:
    """The cached copy of the published file ``name`` if it is there and intact. This never uses the network."""
    published = registry().get("published_files", name)
    path = _cached(published)
    return path if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == published.sha256 else None


def download(name: str) -> Path:
    """The path of the published file ``name``, which is fetched unless an intact copy is in the cache."""
    if path := downloaded(name):
        return path
    import pooch

    published = registry().get("published_files", name)
    path = _cached(published)
    note(f"Downloading {published.url}")
    log = pooch.get_logger()
    was_disabled, log.disabled = log.disabled, True
    try:
        fetch = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
        pooch.retrieve(published.url, f"sha256:{published.sha256}", path.name, path.parent, downloader=fetch)
    except OSError as error:
        raise EpibridgeError(
            f"{published.name} could not be downloaded ({error!s:.200}). "
            f"On a machine with no network, fetch {published.url} elsewhere and copy it to {path}."
        ) from None
    except ValueError:
        raise EpibridgeError(
            f"What came from {published.url} is not the published {published.name}: its SHA-256 differs. "
            "It was discarded. A proxy or a login page may be answering in the server's place."
        ) from None
    finally:
        log.disabled = was_disabled
    return path


def _cached(published: PublishedFile) -> Path:
    return cache_folder() / (published.name + Path(urlsplit(published.url).path).suffix)
