"""``train fit``: a matrix and a sheet in, a clock out."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from epibridge import Clock, InputError, ReadOptions, write_clock
from epibridge.plugin import (
    Floats,
    Ints,
    MatrixLike,
    Names,
    Preset,
    SitesLike,
    TableLike,
    as_list,
    check_choice,
    check_folder,
    check_range,
    detail,
    keep,
    note,
    qc_column,
    recorded,
    together,
    write_record,
)
from epibridge.stats.accuracy import accuracy
from epibridge_plugins.training.clocks.learning import (
    Learned,
    Penalties,
    across_batches,
    learn,
    predict,
    read_penalties,
    stated_penalties,
)
from epibridge_plugins.training.clocks.study import Study, open_study
from epibridge_plugins.training.clocks.training_set import TrainingSet, load_training_sets
from epibridge_plugins.training.options import Model, Preparation, Selection
from epibridge_plugins.training.site_lists import record_arrays


@dataclass(frozen=True)
class Trained:
    """A ``clock``, with tables of its ``accuracy``, of the ``predictions`` behind that, and of its lambda ``path``.

    After a sweep of tau or a comparison of selections, ``sweep`` holds every clock that has a site, by name.
    """

    clock: Clock
    accuracy: pd.DataFrame
    predictions: pd.DataFrame
    path: pd.DataFrame
    sweep: dict[str, Clock] = field(default_factory=dict)


@recorded("train fit")
def fit(
    betas: MatrixLike,
    samples: TableLike | None = None,
    *,
    name: str,
    target: str | None = None,
    unit: str | None = None,
    holdout: float = 0.0,
    probes: SitesLike | None = None,
    penalties: TableLike | None = None,
    compare: Names = (),
    save_clocks: str | os.PathLike[str] | None = None,
    model: Model | None = None,
    preparation: Preparation | None = None,
    seed: int = 0,
    preset: Preset = "default",
    reading: ReadOptions | None = None,
) -> Trained:
    """Train an elastic-net clock on the sheet's column ``target`` (default: age), as ``cv.glmnet`` would.

    The share ``holdout`` of the samples is kept out of training and scored afterwards. ``probes`` limits the
    candidate sites. ``penalties`` is a table of ``feature`` and any of ``penalty_factor``, ``lower`` and ``upper``.
    Samples of one person or family, and duplicated arrays, stay on one side of every split, unless ``preset`` is
    ``paper``.

    ``compare`` names other ways of selecting sites, or ``none``. Each is trained on the same folds and adds its rows
    to ``accuracy``. Every clock is written to the folder ``save_clocks``.
    """
    check_range("holdout", holdout, 0, 1, below=True)
    Clock.check_name(name)
    for selection in (compared := as_list(compare)):
        check_choice("compare", selection, Literal[Selection, "none"])
        Clock.check_name(f"{name}_{selection}")
    if save_clocks:
        check_folder(Path(save_clocks))
    given = read_penalties(penalties)
    study = open_study(betas, samples, target, model, preparation, seed, reading, preset, probes)
    trainer = Trainer(study, holdout, study.wanted)
    own = Penalties.plain(len(trainer.data.sites)).overridden(stated_penalties(given, trainer.data.sites))
    trained, first = trainer.train(name, lambda _: own, unit), study.preparation.select or "none"
    if compared:
        others = [selection for selection in dict.fromkeys(compared) if selection != first]
        rivals = {one: trainer.selecting(one).train(f"{name}_{one}", lambda _: own, unit) for one in others}
        trained = _beside(trained, {first: trained} | rivals)
    trained = published(trained)
    if save_clocks:
        write_clocks(trained.sweep.values() or [trained.clock], save_clocks)
    return trained


def _beside(trained: Trained, selections: dict[str, Trained]) -> Trained:
    """``trained`` with the rows and clocks of all the ``selections``."""
    own = set(trained.clock.probes)
    rows = [
        one.accuracy.assign(select=selection, shared_sites=len(own.intersection(one.clock.probes)))
        for selection, one in selections.items()
    ]
    clocks = {one.clock.name: one.clock for one in selections.values() if one.clock.probes}
    return replace(trained, accuracy=pd.concat(rows, ignore_index=True), sweep=clocks)


def published(trained: Trained) -> Trained:
    """The run's result, handed to its report."""
    if not trained.clock.probes:
        raise InputError(
            "Every weight is 0, so there is no clock: no site predicts the target better than its mean does, "
            "or --lambda is too large."
        )
    keep("predictions", trained.predictions.copy())
    keep("path", trained.path.copy())
    detail("clock", trained.clock.provenance)
    chosen = trained.path["chosen"]
    if len(chosen) > 1 and chosen.iloc[-1]:
        note("The smallest lambda of the path was the best, so a smaller --lambda may do better still.")
    return trained


def write_clocks(clocks: Iterable[Clock], folder: str | os.PathLike[str]) -> None:
    """Write each clock to ``folder`` under its name, with the run record, all or none."""
    Path(folder).mkdir(exist_ok=True)
    with together():
        for clock in clocks:
            write_clock(clock, path := Path(folder, f"{clock.name}.yaml"))
            write_record(path)


class Trainer:
    """The samples that the clocks of one command share: the ``data`` that train, and those ``held_out``."""

    def __init__(self, study: Study, holdout: float, wanted: frozenset[str] | None) -> None:
        self.study, (training, self.held_out) = study, study.cohort.split(holdout, study.seed)
        # Folds that cannot be made are refused before the matrix is read.
        training.folds(study.model, study.seed)
        (self.data,) = load_training_sets(study.matrix, [training], wanted, study.preparation, study.seed)
        record_arrays(study.digests[training.columns])

    def selecting(self, selection: Any) -> Trainer:
        """The same samples, with another way of selecting sites, or ``none``."""
        other, changes = copy(self), {"select": None, "keep": None} if selection == "none" else {"select": selection}
        other.study = replace(self.study, preparation=replace(self.study.preparation, **changes))
        return other

    def train(
        self,
        name: str,
        penalties: Callable[[Ints], Penalties],
        unit: str | None = None,
        grid: Floats | None = None,
        **facts: Any,
    ) -> Trained:
        """Train and test one clock, with ``penalties`` as in `learn`. ``facts`` go into its provenance."""
        learned = learn(self.study, self.data, penalties, grid)
        predictions = self._predictions(learned, penalties)
        figures = {
            str(samples): accuracy(rows["predicted"].to_numpy(), rows["observed"].to_numpy())
            for samples, rows in predictions.groupby("evaluation", sort=False)
        }
        defined = {kind: {k: v for k, v in row.items() if not np.isnan(v)} for kind, row in figures.items()}
        clock = described_clock(self.study, self.data, learned, name, unit, facts | {"accuracy": defined})
        validation = learned.validation
        described = {"sites": len(clock.probes), "lambda": learned.penalty}
        path = {
            "lambda": validation.path.lambdas,
            "sites": validation.path.nonzero,
            "mse": validation.error,
            "mse_se": validation.error_se,
            "chosen": np.arange(len(validation.error)) == learned.index,
        }
        table = [{"clock": name, "evaluation": samples} | described | row for samples, row in figures.items()]
        return Trained(clock, pd.DataFrame(table), predictions, pd.DataFrame(path))

    def _predictions(self, learned: Learned, penalties: Callable[[Ints], Penalties]) -> pd.DataFrame:
        study, training = self.study, self.data.cohort
        parts = [("cross-validation", training, learned.cross_validated)]
        if len(self.held_out):
            parts.append(("holdout", self.held_out, predict(study, [learned.clock], self.held_out)[0]))
        if study.confounding is not None:
            batches = study.confounding[training.columns]
            parts.append(("across batches", training, across_batches(study, self.data, penalties, learned, batches)))
        tables = [
            pd.DataFrame({"sample": cohort.names, "evaluation": kind, "observed": cohort.target, "predicted": scores})
            for kind, cohort, unchecked in parts
            for scores in [np.where(study.seen[cohort.columns], np.nan, unchecked)]
        ]
        if study.empty.any():
            reasons = qc_column(study.matrix.verdicts.reasons_with(study.empty))
            tables.append(pd.DataFrame({"sample": study.matrix.samples, **reasons})[study.empty])
        return pd.concat(tables, ignore_index=True)


def described_clock(
    study: Study, data: TrainingSet, learned: Learned, name: str, unit: str | None, facts: dict[str, Any]
) -> Clock:
    """The learned clock with all that its file says of it. ``facts`` go into its provenance."""
    return replace(
        learned.clock,
        name=name,
        description=f"An elastic net of {study.target}, trained on {len(data.cohort):,} samples",
        unit=unit or ("years" if study.target_is_age else study.target),
        training_ages=_training_ages(study, data),
        provenance=_settings(study, data, learned.penalty) | facts,
    )


def _training_ages(study: Study, data: TrainingSet) -> tuple[float, float] | None:
    """The range, rounded outwards, because a clock is shared and its ends are two people's ages."""
    ages = study.ages[data.cohort.columns]
    if np.isnan(ages).all():
        return None
    youngest, oldest = np.nanmin(ages), np.nanmax(ages)
    step = 5 if oldest - youngest >= 20 else 1 if oldest - youngest >= 2 else 0.25
    return float(youngest // step * step), float(np.ceil(oldest / step) * step)


def _settings(study: Study, data: TrainingSet, penalty: float) -> dict[str, Any]:
    model, preparation, defaults = study.model, asdict(study.preparation), asdict(Preparation())
    return {
        "method": "elastic net",
        "target": study.target,
        "samples": len(data.cohort),
        "candidate_sites": len(data.sites),
        "alpha": model.alpha,
        "lambda": penalty,
        "lambda_rule": model.rule if model.penalty is None else "given",
        "threshold": model.threshold,
        "folds": model.folds,
        **({"group": model.group} if model.group else {}),
        **{option: value for option, value in preparation.items() if value != defaults[option]},
        "seed": study.seed,
    }
