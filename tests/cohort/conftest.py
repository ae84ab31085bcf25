import pytest

from epibridge_plugins.cohort.checks import generated_study


@pytest.fixture
def study():
    return generated_study()


@pytest.fixture
def run(cli, tmp_path):
    """run(study, *options) gives the command a table of scores and, in reverse order, a sheet."""

    def associate(study, *options, scores=("score",)):
        study[["sample", *scores]].to_csv(tmp_path / "scores.csv", index=False)
        study.drop(columns=list(scores))[::-1].to_csv(tmp_path / "sheet.csv", index=False)
        named = [word for score in scores for word in ("--score", score)]
        return cli("associate", tmp_path / "scores.csv", "--samples", tmp_path / "sheet.csv", *named, *options)

    return associate
