"""Diagnosis of the Rs on this machine."""

import pandas as pd

from epibridge.errors import RError
from epibridge.rbridge.installs import PACKAGES, find_installs
from epibridge.rbridge.session import RSession
from epibridge.registry import registry


def r_status() -> pd.DataFrame:
    """A row per R, best first: where it is, whether it starts, and the reference packages it has and lacks."""
    wanted = sorted({*PACKAGES, *(name for check in registry().items("checks") for name in check.packages)})
    rows = []
    for install in find_installs():
        row = {"source": install.source, "home": str(install.home)}
        try:
            with RSession(install) as session:
                versions = session.versions(wanted)
        except RError as error:
            rows.append(row | {"status": str(error)})
            continue
        has = ", ".join(f"{name} {versions[name]}" for name in wanted if versions[name])
        lacks = ", ".join(name for name in wanted if not versions[name])
        rows.append(row | {"status": "ok", "version": str(versions["R"]), "packages": has, "lacks": lacks})
    return pd.DataFrame(rows, columns=["source", "home", "status", "version", "packages", "lacks"])
