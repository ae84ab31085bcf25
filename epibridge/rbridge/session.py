"""Calls to R, which runs in a worker process so that its ``quit()`` or its crash cannot end Python."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Collection
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from epibridge.errors import RError
from epibridge.rbridge.installs import NEEDS_EXTRA, RInstall, find_installs
from epibridge_r import script


class RSession:
    """One running R. Use it in a ``with`` block."""

    def __init__(self, install: RInstall) -> None:
        if find_spec("rpy2") is None:
            raise RError(NEEDS_EXTRA)
        self.install = install
        self._cleanup = ExitStack()
        scratch = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="epibridge-r-"))
        self._log = Path(scratch, "log")
        environment = os.environ | {"R_HOME": str(install.home), "RPY2_CFFI_MODE": "ABI", "TMPDIR": scratch}
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "epibridge.rbridge.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment,
            )

    def call(self, script: Path, function: str, /, **arguments: Any) -> Any:
        """Call a function defined in an R script. Arguments reach R as values, never as code.

        None, numbers, text, paths, lists of those, numpy arrays of any shape and dicts (as named lists) go in.
        Back come None, numpy arrays (a scalar has shape (1,); a numeric NA is NaN), lists of text, dicts for
        named lists and data frames, and lists for other lists. Names and dimnames of vectors are dropped.
        """
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump((str(script), function, arguments), self._process.stdin)
            self._process.stdin.flush()
            succeeded, answer = pickle.load(self._process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            status = self._process.wait()
            last_words = " ".join(self._log.read_text(errors="replace").strip().splitlines()[-1:])
            raise RError(
                f"R in {self.install.home} stopped unexpectedly (status {status}). {last_words}".rstrip()
            ) from None
        if not succeeded:
            raise RError(f"R failed in {function}: {answer}")
        return answer

    @property
    def running(self) -> bool:
        """False once R has quit or crashed."""
        return self._process.poll() is None

    def versions(self, packages: Collection[str]) -> dict[str, str | None]:
        """The version of R and of each package; None for a package that is not installed."""
        found = self.call(script("session"), "versions", packages=list(packages))
        return dict(zip(["R", *packages], found, strict=True))

    def __enter__(self) -> RSession:
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.kill()
        with suppress(BrokenPipeError), self._process:
            pass
        self._cleanup.close()


class RSessions(ExitStack):
    """The Rs of this machine, each started when first needed. No one R has every reference package."""

    def __init__(self) -> None:
        super().__init__()
        self._installs = find_installs()
        self._running: dict[RInstall, RSession] = {}
        if not self._installs:
            raise RError("No R was found. Run `epibridge r install`, or set R_HOME.")

    def find(self, *packages: str) -> RSession | None:
        """The first R that has all these packages, or None."""
        for install in self._installs:
            if install not in self._running:
                self._running[install] = self.enter_context(RSession(install))
            if all(self._running[install].versions(packages).values()):
                return self._running[install]
        return None

    def having(self, *packages: str) -> RSession:
        """As `find`, but raises `RError` when no R has the packages."""
        session = self.find(*packages)
        if session is None:
            raise RError(f"No R here has {' and '.join(packages)}. Run `epibridge r install`.")
        return session
