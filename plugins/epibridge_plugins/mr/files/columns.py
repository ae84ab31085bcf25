"""Which column of a table plays which role: by its name, by the program that the header gives away, and whether
that leaves the effect allele in doubt.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from epibridge import InputError, UsageError
from epibridge.plugin import StoredTable, some, suggestion
from epibridge_plugins.mr.files.values import parse_alleles

# Usual names in order of preference, as `plain_name` spells them.
_NAMES = {
    "trait": "cpg probe probe_id probeid ilmnid gene gene_id phenotype_id molecular_trait_id",
    "trait_chr": "cpg_chr probe_chr genechr gene_chr",
    "trait_pos": "cpg_pos probe_bp genepos gene_pos",
    "snp": "rsid rs_id snp rsids snpid snp_id rs markername markerid marker variant_id variant id",
    "chr": "snpchr snp_chr chromosome chr chrom",
    "pos": "snppos snp_pos base_pair_location pos bp position ps genpos",
    "beta": "beta beta_a1 beta1 b effect effect_size log_odds logor",
    "ratio": "odds_ratio hazard_ratio or hr",
    "se": "standard_error se stderr sebeta std_err log(or)_se",
    "variance": "varbeta var_beta",
    "p": "p pval pvalue p_value p_val p_bolt_lmm p_bolt_lmm_inf",
    "log10p": "neg_log_10_p_value log10p log10_p mlogp lp",
    "z": "zscore z z_score",
    "eaf": "effect_allele_frequency eaf",
    "n": "n samplesize sample_size nrsamples n_total totalsamplesize obs_ct nmiss n_complete_samples ncompletesamples",
    "cases": "ncase n_cases ncases n_case nca ncas",
    "controls": "ncontrol n_controls ncontrols n_control n_ctrl nco ncon",
    "info": "info imputationinfo impinfo",
    "test": "test",
    "lower": "ci_lower",
    "upper": "ci_upper",
}
# The effect allele, its usual partners, and the names for its frequency.
_ALLELES = (
    ("hm_effect_allele", "hm_other_allele", ""),
    ("effect_allele", "other_allele non_effect_allele noneffect_allele", "freq frq af"),
    ("effectallele", "otherallele", "effectallelefreq"),
    ("tested_allele", "other_allele", "freq_tested_allele"),
    ("ea", "oa nea", "freq frq af"),
    ("assessedallele", "otherallele", ""),
    ("a1", "a2 a0 omitted ax", "freq1 freq frq freq_a1 a1_freq a1freq af1 meta_freq fcon f_u"),
    ("allele1", "allele2 allele0", "freq_a1 freq1 a1freq freq af"),
    ("alt", "ref", "af_alt alt_freq af fcon"),
)
# SAIGE reports the effect of its second allele.
_SAIGE = ("allele2", "allele1", "af_allele2")
# The GWAS Catalog's older files hold the authors' columns and turned copies, which must not be mixed.
_HARMONISED = {"snp": "hm_rsid", "chr": "hm_chrom", "pos": "hm_pos", "eaf": "hm_effect_allele_frequency", "z": ""}
_HARMONISED |= {"beta": "hm_beta", "ratio": "hm_odds_ratio", "lower": "hm_ci_lower", "upper": "hm_ci_upper"}
# MungeSumstats reports the effect and the frequency of A2, but only the user can say that a file is from there.
_SECOND = (("a2", "a1", "frq"), _SAIGE)
_GCTA = ("snp", "ea", "oa", "eaf", "beta", "se", "p", "n")
_ROLES = (*_NAMES, "ea", "oa")
# A column that the user names for a role displaces those found for its rivals.
_RIVALS = {"ratio": ["beta"], "z": ["beta"], "se": ["variance"], "variance": ["se"], "p": ["log10p"], "log10p": ["p"]}
_ROLE_SPELLINGS = {"cpg": "trait", "gene": "trait", "or": "ratio"}
# Columns of alleles that are known not to say which one has the effect.
_DESCRIPTIVE = re.compile(r"ref|alt|alt1|omitted|a[012x]|allele[012]|aa|(min|maj|anc|derived).*")


@dataclass(frozen=True, eq=False)
class Producer:
    """A header that has all the names of one of the ``signs`` is this producer's. ``names`` come before the usual ones.

    Except for SAIGE, its A1 or Allele1 is the effect allele.
    """

    name: str
    signs: tuple[str, ...] = ()
    names: Mapping[str, str] = field(default_factory=dict)
    build: str | None = None


GCTA = Producer("GCTA")
SAIGE = Producer("SAIGE", ("af_allele2", "ac_allele2", "allele2 tstat var"))
# The effect is that of ALT in an id such as 1:1000:REF:ALT, whichever allele is the minor one.
NEALE = Producer(
    "Neale lab",
    ("variant minor_allele", "variant minor_af", "variant n_complete_samples", "variant ncompletesamples"),
    build="GRCh37",
)
# It writes SNP, CHR, BP, A1 and A2 first and all names in capitals, with A2 as the effect allele, or A1 if asked for
# LDSC's format. Other programs start with the same five, so this header settles nothing.
MAYBE_MUNGED = Producer("")
UNKNOWN = Producer("")
_PRODUCERS = (
    SAIGE,
    NEALE,
    # Z, and any P beside it, are MTAG's input.
    Producer("MTAG", ("mtag_beta", "mtag_z"), {"beta": "mtag_beta", "se": "mtag_se", "z": "mtag_z", "p": "mtag_pval"}),
    Producer("METAL", ("allele1 allele2 direction effect", "allele1 allele2 weight zscore"), {"n": "weight"}),
    Producer("GoDMC", ("beta_a1 cistrans",), build="GRCh37"),
    Producer("PGC", ("a1 fcas fcon", "a1 ngt")),
    Producer("PLINK", ("a1 nmiss", "a1 obs_ct", "a1 f_a f_u", "a1 c_a c_u")),
)
_LDSC = {"snp", "a1", "a2", "z", "n"}


def plain_name(column: str) -> str:
    """A column's name in lower case, with _ for dots, dashes and spaces, and without TwoSampleMR's endings."""
    name = column.lower().lstrip("#").translate(str.maketrans(".- ", "___"))
    return name.removesuffix("_exposure").removesuffix("_outcome")


def recognise(header: Sequence[str]) -> Producer:
    """The producer of a table with this ``header``."""
    columns = [column for column in header if column]
    plain = set(map(plain_name, columns))
    # MungeSumstats keeps the columns of the file that it was given, so their signs would mislead.
    if columns[:5] == ["SNP", "CHR", "BP", "A1", "A2"] and all(map(str.isupper, columns)):
        return MAYBE_MUNGED
    for producer in _PRODUCERS:
        if any(plain >= set(sign.split()) for sign in producer.signs):
            return producer
    if pgc_group(header, "u"):
        return Producer("PGC")
    if plain - {"frq"} == _LDSC:
        return Producer("LDSC")
    return MAYBE_MUNGED if plain >= {"chr", "bp", "a1", "a2", "frq"} else UNKNOWN


def pgc_group(header: Sequence[str], group: str) -> re.Match[str] | None:
    """The name, as in frq_u_30000, of the frequency among cases (``a``) or controls (``u``). Group 1 counts them."""
    return next(filter(None, (re.fullmatch(rf"frq_{group}_(\d+)", plain_name(column)) for column in header)), None)


def find_column(table: StoredTable, names: str) -> str | None:
    """The column with the first of the space-separated ``names`` that the table has, as the table spells it."""
    plain = [plain_name(column) for column in table.header]
    for name in names.split():
        if plain.count(name) > 1:
            twins = [column for column in table.header if plain_name(column) == name]
            if name in twins and twins.count(name) == 1:
                return name
            raise InputError(f"{table.name} has several columns that could be {name}: {some(twins)}.")
        if name in plain:
            return table.header[plain.index(name)]
    return None


def need_columns(table: StoredTable, **roles: str) -> dict[str, str]:
    """`find_column` for the names of each role, or `InputError`."""
    found = {role: find_column(table, names) or "" for role, names in roles.items()}
    if lacking := [" or ".join(roles[role].split()) for role, column in found.items() if not column]:
        raise InputError(f"{table.name} has no column named {lacking[0]}. It has {some(table.header, 12)}.")
    return found


def given_roles(columns: Mapping[str, str], option: str) -> dict[str, str]:
    """The user's ``columns`` by role, or `UsageError` naming the ``option``."""
    given = {_ROLE_SPELLINGS.get(role, role): column for role, column in columns.items()}
    if unknown := sorted(given.keys() - _ROLES):
        raise UsageError(f"{option} has no role {some(unknown)}. The roles are {', '.join(_ROLES)}.")
    return given


def find_roles(table: StoredTable, given: dict[str, str], producer: Producer) -> dict[str, str]:
    """The column for each role that the table fills. ``given`` overrides the usual names; ``none`` unsets a role."""
    for column in given.values():
        if column != "none" and column not in table.header:
            raise InputError(f"{table.name} has no column {column}.{suggestion(column, table.header)}")
    if producer is GCTA:
        if len(table.header) < len(_GCTA):
            raise InputError(f"{table.name} needs the eight columns of a .ma file: SNP A1 A2 freq b se p N.")
        usual = dict(zip(_GCTA, table.header, strict=False))
    else:
        names = _NAMES | {role: f"{own} {_NAMES[role]}" for role, own in producer.names.items()}
        names |= _allele_names(table, given, producer is SAIGE)
        # A table of two traits has two p-values, and neither is needed.
        plain = list(map(plain_name, table.header))
        names["p"] = "" if any(plain.count(name) > 1 for name in names["p"].split()) else names["p"]
        found = {role: find_column(table, spellings) for role, spellings in names.items() if role not in given}
        usual = {role: column for role, column in found.items() if column}
    for chosen, rivals in _RIVALS.items():
        if given.get(chosen, "none") != "none" or (chosen in given and chosen in ("p", "log10p")):
            usual = {role: column for role, column in usual.items() if role not in rivals}
    for first, second in (("se", "variance"), ("log10p", "p")):
        if first in usual:
            usual.pop(second, None)
    if producer is NEALE and ("ea" not in usual or plain_name(usual["ea"]) == "alt"):
        usual, given = _neale_roles(table, usual, given)
    usual = {role: column for role, column in usual.items() if column not in given.values()}
    if not {"oa", "variant"} & (usual | given).keys() and find_column(table, "ref") and find_column(table, "alt"):
        # PLINK 2 tests either REF or ALT, and by default does not repeat the other one.
        usual |= need_columns(table, ref="ref", alt="alt")
    return {role: column for role, column in (usual | given).items() if column != "none"}


def _neale_roles(
    table: StoredTable, usual: dict[str, str], given: dict[str, str]
) -> tuple[dict[str, str], dict[str, str]]:
    """``usual`` and ``given`` for a file whose alleles are in its ids. Its minor allele only turns the frequency."""
    if plain_name(given.get("ea", "")) == "minor_allele":
        raise InputError(
            f"In {table.name}, as the Neale lab writes it, the effects are not those of {given['ea']}, but of the last "
            "allele of the variant. It is read rightly without ea=."
        )
    if "ea" in given:
        return usual, given
    given = {role: column for role, column in given.items() if plain_name(column) != "minor_af"}
    usual = {role: column for role, column in usual.items() if role not in ("ea", "oa")} | need_columns(
        table, variant="variant"
    )
    if "eaf" not in usual | given and find_column(table, "minor_allele") and find_column(table, "minor_af"):
        usual |= need_columns(table, minor="minor_allele", minor_frequency="minor_af")
    return usual, given


def _allele_names(table: StoredTable, given: Mapping[str, str], saige: bool) -> dict[str, str]:
    for usual in _ALLELES + (_SECOND if "ea" in given else ()):
        effect, other, frequency = _SAIGE if saige and usual[0] == "allele1" else usual
        if saige and effect == "a1" and "ea" not in given:
            continue  # Either of SAIGE's alleles may have been renamed A1.
        # A name such as freq1 says nothing about another effect allele that the user has chosen.
        if plain_name(given["ea"]) == effect if "ea" in given else find_column(table, effect):
            if effect == "a1" and (controls := pgc_group(table.header, "u")):
                frequency += f" {controls[0]}"
            names = {"ea": effect, "oa": other, "eaf": f"{_NAMES['eaf']} {frequency}"}
            return names | _HARMONISED if effect.startswith("hm_") else names
    return {}


def numbered_pair(table: StoredTable, roles: Mapping[str, str], producer: Producer) -> tuple[str, str] | None:
    """The columns A1 and A2, or Allele1 and Allele2, if only their numbers make the first the effect allele."""
    second = {"a1": "a2", "allele1": "allele2"}.get(plain_name(roles.get("ea", "")))
    other = next((column for column in table.header if plain_name(column) == second), None)
    named_after_it = plain_name(roles.get("beta", "")) in ("beta_a1", "beta1")
    return (roles["ea"], other) if other and not (producer.name or named_after_it) else None


def which_allele(name: str, pair: tuple[str, str], option: str) -> InputError:
    """The error for a file whose `numbered_pair` nothing settles."""
    first, second = pair
    return InputError(
        f"Nothing shows whether the effects in {name} are those of {first} or of {second}. Most programs mean the "
        f"first, but MungeSumstats and SAIGE mean the second, and the wrong one reverses every result. Look it up "
        f"where the file came from, and give {option} ea={first},oa={second} or {option} ea={second},oa={first}."
    )


def possible_rivals(table: StoredTable, roles: Mapping[str, str]) -> list[str]:
    """The columns that could name the effect allele, if the one in ``roles`` is so only by convention."""
    if plain_name(roles.get("ea", "")) not in ("alt", "a1", "allele1") or "oa" not in roles:
        return []
    unused = (column for column in table.header if column not in roles.values() and table.header.count(column) == 1)
    return [column for column in unused if not _DESCRIPTIVE.fullmatch(plain_name(column))]


def refuse_rivals(block: pl.DataFrame, rivals: list[str], roles: Mapping[str, str], name: str, option: str) -> None:
    """Raise `InputError` if one of ``rivals`` picks an allele of each SNP, and not always the one taken."""
    ea, oa = (parse_alleles(block[roles[role]]) for role in ("ea", "oa"))
    for column in rivals:
        cells = block[column].head(20_000)
        if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
            continue
        # TRUE is read as T, but is more likely a flag.
        cells = parse_alleles(cells.cast(pl.String).replace(["TRUE", "True", "true"], "flag"))
        same, other = (int((cells == alleles.head(len(cells))).sum()) for alleles in (ea, oa))
        if other and same + other > 0.9 * cells.count():
            raise InputError(
                f"{name} has alleles in {column}, beside {roles['ea']} and {roles['oa']}. Say which column the effects "
                f"belong to, as in {option} ea={column} or {option} ea={roles['ea']}."
            )


def from_variant_ids(rows: pl.DataFrame) -> pl.DataFrame:
    """Parsed ``rows`` with ALT of the ``variant`` CHR:POS:REF:ALT as the effect allele, and its frequency."""
    parts = rows["variant"].str.split_exact(":", 3).struct.unnest()
    rows = rows.with_columns(oa=parse_alleles(parts[:, 2]), ea=parse_alleles(parts[:, 3]))
    if "minor" not in rows:
        return rows
    minor, frequency = pl.col("minor"), pl.col("minor_frequency")
    return rows.with_columns(
        eaf=pl.when(minor == pl.col("ea")).then(frequency).when(minor == pl.col("oa")).then(1 - frequency)
    )
