"""`associate`: every model, in the designs that strain it. Each score is one trial."""

import numpy as np
import pandas as pd

from epibridge_plugins import cohort
from error_rates import MOST_FALSE_POSITIVES, coverage, null_rate, share

COMMAND = "associate"
SURVIVAL = {"time": "time", "event": "event"}
OUTCOME = {"score_as_outcome": True}


def trials(study, total, effort, each=100, command=cohort.associate, **options):
    """The results on ``total`` scores. ``study(scores)`` draws a sheet and a matrix of ``each`` of them at a time."""
    wanted, results = max(20, round(total * effort)), []
    for start in range(0, wanted, each):
        sheet, scores = study(min(each, wanted - start))
        table = pd.DataFrame(scores).add_prefix("x").assign(**sheet)
        results.append(command(table, score="x*", **options))
    return pd.concat(results)


def skewed(random, shape):
    """Mean 0, SD 1 and skewness 2.9, like a load of epimutations."""
    return (random.lognormal(0, 0.7, shape) - np.exp(0.245)) / (np.exp(0.98) - np.exp(0.49)) ** 0.5


def related(random, ids, scores, icc=0.7):
    """Scores of SD 1, correlated within ``ids``."""
    shared = random.normal(size=(ids.max() + 1, scores))[ids]
    return icc**0.5 * shared + (1 - icc) ** 0.5 * random.normal(size=(len(ids), scores))


def followed(random, hazard):
    time, end = random.exponential(1 / hazard), random.uniform(0.5, 1.5, len(hazard))
    return {"time": np.minimum(time, end), "event": (time < end).astype(int)}


def unequal_groups(random, effort):
    case = np.arange(200) < 25
    shapes = {
        "cases' SD doubled": lambda scores: random.normal(size=(200, scores)) * (1 + case[:, None]),
        "skewed": lambda scores: skewed(random, (200, scores)),
        "both at once": lambda scores: skewed(random, (200, scores)) * (1 + case[:, None]),
    }
    models = {"linear": OUTCOME, "logistic": {}, "Welch": {"model": "welch"}, "rank-sum": {"model": "ranksum"}}
    for shape, draw in shapes.items():
        # Skew is nothing to ranks, and equal means are no null for them when a skewed score is stretched.
        for model, options in list(models.items())[: 4 if "doubled" in shape else 3]:
            found = trials(
                lambda scores, draw=draw: ({"case": 1 * case}, draw(scores)), 2000, effort, trait="case", **options
            )
            yield null_rate(COMMAND, f"{model}, 25 v 175, {shape}", found.p)


def numbers_and_survival(random, effort):
    def spreading(scores):
        exposure = skewed(random, 100)
        return {"exposure": exposure}, random.normal(size=(100, scores)) * (2 + exposure[:, None]) ** 0.5

    found = trials(spreading, 2000, effort, trait="exposure")
    yield null_rate(COMMAND, "linear, 100, spread grows with a skewed trait", found.p)
    found = trials(
        lambda scores: (followed(random, np.full(200, 0.2)), skewed(random, (200, scores))), 2000, effort, **SURVIVAL
    )
    yield null_rate(COMMAND, "Cox, 35 events, skewed", found.p)
    yield null_rate(COMMAND, "`ph_p`, the same", found.ph_p)

    def both_tails(scores):
        sheet = followed(random, np.full(200, 0.2))
        return sheet, random.normal(size=(200, scores)) * (1 + sheet["event"][:, None])

    found = trials(both_tails, 4000, effort, **SURVIVAL)
    yield null_rate(COMMAND, "Cox, 35 events, U-shaped hazard with no trend", found.p)


def true_effects(random, effort):
    """The outcome depends on the score, so each trial needs a study of its own. They are cohorts of one run."""
    studies = np.repeat(np.arange(max(20, round(2000 * effort))), 120)
    score, age = skewed(random, len(studies)), random.normal(size=len(studies))
    risk = 0.5 * score + 0.5 * age
    table = pd.DataFrame({"score": score, "older": age, "study": studies, **followed(random, 0.4 * np.exp(risk))})
    table["ill"] = 1 * (risk - 1 > random.logistic(size=len(risk)))
    table["bmi"] = risk + skewed(random, len(risk)) * (2 + score) ** 0.5
    for model, options in {"linear": {"trait": "bmi"}, "logistic": {"trait": "ill"}, "Cox": SURVIVAL}.items():
        found = cohort.associate(table, score="score", adjust="older", by="study", **options)
        found = found[found.pooling.isna()]
        yield coverage(COMMAND, f"{model}, 120, skewed, true effect", found.ci_low, found.ci_high, 0.5)
    yield null_rate(COMMAND, "`ph_p_global`, the same", found.ph_p_global)


def accelerations(random, effort):
    case = np.arange(160) < 60

    def older_cases(effect, fitted_in):
        def study(scores):
            age = random.normal(45 + 15 * case, 8)
            clocks = (0.8 * age + effect * case)[:, None] + random.normal(0, 4, (160, scores))
            line = np.polyfit(age[fitted_in], clocks[fitted_in], 1)
            return {"age": age, "case": 1 * case}, clocks - line[0] * age[:, None] - line[1]

        return study

    for model in ("linear", "welch"):
        found = trials(older_cases(3, slice(None)), 500, effort, trait="case", model=model, **OUTCOME)
        yield coverage(COMMAND, f"{model}, EAA of 3 years in older cases", found.ci_low, found.ci_high, 3)
    found = trials(older_cases(0, ~case), 2000, effort, trait="case", model="ranksum")
    yield null_rate(COMMAND, "rank-sum, older cases, EAA fitted in controls", found.p)

    def batches(scores):
        batch = random.random(160) < np.where(case, 0.8, 0.3)
        return {"cohort": 1 * batch, "case": 1 * case}, random.normal(batch[:, None], size=(160, scores))

    yield null_rate(COMMAND, "logistic, most cases in a shifted cohort", trials(batches, 2000, effort, trait="case").p)


def repeats(random, effort):
    def study(people, most, draw=related):
        def drawn(scores):
            ids = np.repeat(np.arange(people), random.integers(1, most + 1, people))
            own = {"case": 1 * (np.arange(people) % 4 == 0), **followed(random, np.ones(people))}
            return {"subject": ids} | {name: values[ids] for name, values in own.items()}, draw(random, ids, scores)

        return drawn

    def skewed_people(random, ids, scores):
        return skewed(random, (ids.max() + 1, scores))[ids] + 0.3 * random.normal(size=(len(ids), scores))

    case = {"trait": "case"}
    for setting, design, options in [
        ("linear, 12 subjects of 1 to 8 visits", study(12, 8), case | OUTCOME),
        ("linear, 60 subjects of 1 to 3 visits, skewed", study(60, 3, skewed_people), case | OUTCOME),
        ("logistic, 20 subjects of 1 to 8 visits", study(20, 8), case),
        ("rank-sum, the same", study(20, 8), case | {"model": "ranksum"}),
        ("Cox, the same", study(20, 8), SURVIVAL),
    ]:
        found = trials(design, 2000, effort, **options)
        yield null_rate(COMMAND, setting, found.p)
    yield null_rate(COMMAND, "`ph_p`, the same", found.ph_p)


def random_intercepts(random, effort):
    def plates(scores):
        plate = np.repeat(np.arange(8), random.integers(8, 32, 8))
        dose = related(random, plate, 1, 0.95)[:, 0]
        ill = 1 * (random.normal(size=8)[plate] > random.logistic(size=len(plate)))
        case = 1 * (random.random(len(plate)) < 0.2)
        return {"plate": plate, "case": case, "dose": dose, "ill": ill}, related(random, plate, scores, 0.8)

    found = trials(plates, 2000, effort, trait="dose", random_intercept="plate", **OUTCOME)
    yield null_rate(COMMAND, "linear, random intercepts for 8 plates", found.p)
    found = trials(plates, 2000, effort, trait="case", random_intercept="plate", **OUTCOME)
    yield null_rate(COMMAND, "linear, the same, cases on every plate", found.p)
    found = trials(plates, 400, effort, 20, trait="ill", random_intercept="plate")
    yield null_rate(COMMAND, "logistic, random intercepts for 8 plates", found.p)


def pairs(random, effort):
    def visits(scores):
        person = np.repeat(np.arange(40), 2)
        visit, family = np.tile([0, 1], 40), person // 2
        change = related(random, family[::2], scores)[person] * (visit[:, None] - 0.5)
        return {"person": person, "visit": visit, "family": family}, skewed(random, (80, scores)) + 3 * change

    for model in ("sign", "signrank"):
        found = trials(visits, 2000, effort, trait="visit", pair="person", model=model)
        yield null_rate(COMMAND, f"{model}, 20 twin pairs seen twice, skewed", found.p)


def pooling(random, effort):
    def cohorts(sizes, spread):
        def study(scores):
            site = np.repeat(np.arange(len(sizes)), sizes)
            dose, effects = random.normal(size=len(site)), random.normal(0, spread, (len(sizes), scores))
            return {"site": site, "dose": dose}, effects[site] * dose[:, None] + random.normal(size=(len(site), scores))

        return trials(study, 2000, effort, trait="dose", by="site", **OUTCOME).set_index("pooling")

    small = cohorts([12, 15, 20, 30], 0).loc["fixed"]
    yield null_rate(COMMAND, "pooled (fixed), 4 cohorts of 12 to 30", small.p)
    yield null_rate(COMMAND, "`q_p`, the same", small.q_p)
    yield null_rate(COMMAND, "pooled (random), 3 cohorts of 100", cohorts([100] * 3, 0.15).loc["random"].p)
    unequal = cohorts([30, 60, 600], 0.15).loc["random"]
    yield null_rate(COMMAND, "pooled (random), cohorts of 30, 60 and 600", unequal.p, at_most=None)


def many_tests(random, effort):
    """Each cohort is one family of five correlated scores."""
    families = max(20, round(1000 * effort))
    scores = skewed(random, (60 * families, 5)) + skewed(random, (60 * families, 1))
    table = pd.DataFrame(scores).add_prefix("x").assign(study=np.arange(len(scores)) // 60)
    table["case"] = 1 * (table.index % 4 == 0)
    found = cohort.associate(table, score="x*", trait="case", by="study", **OUTCOME)
    least = found[found.pooling.isna()].groupby("cohort")[["p_fdr", "p_bonferroni"]].min()
    for column, values in least.items():
        setting = f"`{column}`, 5 skewed scores, 15 v 45"
        yield share(COMMAND, setting, "null runs with a discovery", values < 0.05, at_most=MOST_FALSE_POSITIVES)


SIMULATIONS = [
    unequal_groups,
    numbers_and_survival,
    true_effects,
    accelerations,
    repeats,
    random_intercepts,
    pairs,
    pooling,
    many_tests,
]
