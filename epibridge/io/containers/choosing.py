"""One matrix among several, chosen only where there is no doubt."""

import re
from collections.abc import Collection

from epibridge.errors import InputError, some
from epibridge.record import note

_BETAS = re.compile(r"betas?([._ ]?val(ue)?s?)?", re.IGNORECASE)
# What minfi and Biobase store beside the methylation values.
_COMPANIONS = {"CN", "se.exprs"}


def choose_assay(names: Collection[str], wanted: str | None, source: str) -> str:
    """The assay or layer to read: ``wanted``, the only one, or the one that is called beta."""
    if wanted is not None:
        if wanted not in names:
            raise InputError(f"{source} has no assay {wanted}. It has {some(names, 20)}.")
        return wanted
    if {"Red", "Green"} <= set(names) or set(names) == {"Meth", "Unmeth"}:
        raise InputError(
            f"{source} holds raw signals ({some(names)}). In R, preprocess it with minfi or sesame, "
            "and save the betas, for example with saveRDS(getBeta(x), 'betas.rds')."
        )
    candidates = list(filter(_BETAS.fullmatch, names)) or [name for name in names if name not in _COMPANIONS]
    if not candidates:
        raise InputError(f"{source} has no assay of methylation values.")
    if len(candidates) > 1:
        raise InputError(f"{source} holds several assays: {some(candidates, 20)}. Name one with --assay.")
    if len(names) > 1:
        note(f"{source}: read the assay {candidates[0]}, among {some(names)}.")
    return candidates[0]
