"""A table and a manifest mean the same to every command."""

import gzip

import pandas as pd
import polars as pl
import pytest

from epibridge import InputError, read_table, write_table
from epibridge.io.tables import text
from epibridge.io.tables.manifests import Manifest, chromosome_names, chromosome_numbers
from epibridge.io.tables.read import open_table
from epibridge_plugins import mr
from epibridge_plugins.mr.files.positions import read_positions
from epibridge_plugins.training.enrichment.enrich import positions

GWAS = pd.DataFrame(
    {"snp": ["rs1", "rs2", "rs3"], "chr": 2, "pos": [10, 20, 30], "ea": "A", "oa": "G", "eaf": 0.25}
    | {"beta": [0.5, -0.25, 0.125], "se": 0.0625, "n": 1000}
)
CSV, TSV = GWAS.to_csv(index=False), GWAS.to_csv(index=False, sep="\t")
TEXTS = {
    "title": "Supplementary Table 3\n\n" + CSV,
    "padded title": "Lifespan, 2019,,,,,,,\n" + CSV,
    "comments": "# made by a tool\n# n 1000\n" + TSV,
    "long preamble": '##contig=<ID=1,assembly="b37">\n' * 500 + TSV,
    "carriage returns": CSV.replace("\n", "\r"),
    "row names": GWAS.to_csv(index_label=False),
    "typed header": TSV.replace("\t", " ", 8),
}


@pytest.mark.parametrize("form", [*TEXTS, "feather", "parquet", "xlsx", "rds"])
def test_mr_reads_whatever_the_core_reads(tmp_path, form):
    path = tmp_path / "gwas.dat"
    if form in TEXTS:
        path.write_bytes(TEXTS[form].encode())
    elif form == "feather":
        pl.DataFrame(GWAS.to_dict("list")).write_ipc(path)
    else:
        write_table(GWAS, tmp_path / f"gwas.{form}")
        (tmp_path / f"gwas.{form}").rename(path)
    assert mr.read_statistics(path)[list(GWAS)].to_numpy().tolist() == GWAS.to_numpy().tolist()
    assert read_table(path).numbers("beta").tolist() == GWAS["beta"].tolist()


def test_a_factor_of_numbers_is_read_by_its_labels():
    frame = GWAS.assign(chr=pd.Categorical(["10", "2", "X"]), n=pd.Categorical([900, 1000, 900]))
    assert mr.read_statistics(frame)[["chr", "n"]].to_numpy().tolist() == [[10, 900], [2, 1000], [23, 900]]


@pytest.mark.parametrize("size", [1, 50, 1 << 20])
def test_blocks_hold_the_rows_of_the_whole_table(saved, monkeypatch, size):
    monkeypatch.setattr(text, "BLOCK_BYTES", size)
    rows = "".join(f'{n},"line\nbreak",x\n\n' if n % 7 == 0 else f"{n},b,x\n" for n in range(400))
    table = open_table(saved(gzip.compress(f"Title\n[Data]\nn,note,x\n{rows}[More],,\n1,2,3\n".encode())))
    read = pl.concat(table.map(["note", "n"], lambda block: block))
    assert read.rows() == [(str(n), "b" if n % 7 else "line\nbreak") for n in range(400)]
    with pytest.raises(InputError, match="line 518 has 2 fields"):
        list(open_table(saved(f"n,note,x\n{rows}1,2\n")).map(["n"], len))


def test_ditto_marks_do_not_swallow_a_row(saved):
    with pytest.raises(InputError, match="line 3 opens a quote"):
        read_table(saved('id,age,site\nA,41,Bonn\nB,7,"\nC,9,"\n'))


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"CpG_chrm": "chrX", "CpG_beg": 100}, 101),
        ({"CHR": "X", "MAPINFO": 100}, 100),
        ({"seqnames": "chrx", "start": 100.0}, 100),
        ({"CpG_chrm": "chr2", "CpG_beg": 7, "CHR": 23, "MAPINFO": 100}, 100),
    ],
)
def test_mr_and_enrich_put_a_probe_in_one_place(columns, expected):
    table = pd.DataFrame({"probeID": ["cg00000029"], **columns})
    assert read_positions(table, "CpG")[0].rows() == [("cg00000029", 23, expected)]
    assert positions(Manifest(table)).reset_index().to_numpy().tolist() == [["cg00000029", "X", expected]]


def test_replicates_take_the_first_mapped_place_and_one_probe_has_only_one():
    ids = ["cg00000029_TC11", "cg00000029_TC12", "cg00000029_BC11"]
    table = pd.DataFrame({"IlmnID": ids, "CHR": ["chr0", "chr1", "chr1"], "MAPINFO": [0, 5, 9], "Genome_Build": "hg38"})
    assert Manifest(table).positions().rows() == [("cg00000029", "1", 5)]
    assert Manifest(table).build == "GRCh38"
    with pytest.raises(InputError, match="more than one position for cg00000029"):
        Manifest(table.assign(IlmnID=ids[0])).positions()


def test_chromosomes():
    cells = pl.Series(["chr7", " 07", "23", "chrY", "MT", "chrUn_gl000220", "0", "*", None])
    assert chromosome_names(cells).to_list() == ["7", "7", "X", "Y", "M", "UN_GL000220", None, None, None]
    assert chromosome_numbers(cells).to_list() == [7, 7, 23, 24, 26, None, None, None, None]
