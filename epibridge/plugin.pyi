# ruff: noqa: I001

# Commands. `MatrixReading` (no sheet), `Preset` and `MissingRule` annotate flags, and `Names` a function's names.
from .cli.command import command as command, group as group, Output as Output, ReportOutput as ReportOutput
from .cli.command import ClockOutput as ClockOutput, MatrixReading as MatrixReading, split_commas as split_commas
from .options import option as option, Names as Names, as_list as as_list
from .options import Preset as Preset, by_preset as by_preset, MissingRule as MissingRule
from .runtime.public import attach as attach, checked as checked

# Messages. Raise `epibridge.InputError` for bad data, and `epibridge.UsageError` for a bad option.
from .errors import check_choice as check_choice, check_range as check_range, count as count, some as some
from .errors import suggestion as suggestion

# The run record.
from .record import recorded as recorded, note as note, detail as detail, keep as keep, RunRecord as RunRecord
from .record import record_input as record_input, collecting_notes as collecting_notes

# Reports. `COLOURS` and `GREY` are the palette.
from .report.content import ReportSection as ReportSection, Section as Section, Plot as Plot
from .report.figures import panels as panels, COLOURS as COLOURS, GREY as GREY, literal as literal
from .report.figures import point_style as point_style, distributions as distributions
from .report.wording import in_words as in_words, listed as listed, number as number

# Checks against R.
from .validation import Check as Check, Comparison as Comparison
from .rbridge.session import RSession as RSession

# Matrices. `MatrixLike` is whatever `epibridge.open_matrix` takes. `Floats`, `Ints` and `Bools` annotate arrays.
from .io.matrix.blocks import Matrix as Matrix, MatrixLike as MatrixLike, Block as Block
from .io.matrix.selection import Selection as Selection
from .cohorts import Cohorts as Cohorts
from .quality import qc_column as qc_column
from .io.memory import named_source as named_source, ArraySource as ArraySource
from .arrays import Floats as Floats, Ints as Ints, Bools as Bools

# Tables. `TableLike` is whatever `epibridge.read_table` takes.
from .io.tables.table import Table as Table, TableLike as TableLike, plain_name as plain_name
from .io.tables.table import without_marks as without_marks
from .io.tables.read import open_table as open_table
from .io.tables.stored import StoredTable as StoredTable
from .io.sheets.sheet import Sheet as Sheet
from .study import Study as Study
from .io.r.values import RValue as RValue, read_r_file as read_r_file
from .io.files import text_lines as text_lines, read_part as read_part

# Probes and their places. `SitesLike` is whatever `SiteList.read` takes.
from .io.probes import canonical as canonical, encode as encode, ProbeIndex as ProbeIndex
from .sites import SiteList as SiteList, SitesLike as SitesLike
from .io.tables.manifests import Manifest as Manifest, base_pairs as base_pairs
from .io.tables.manifests import chromosome_numbers as chromosome_numbers, parse_build as parse_build
from .io.bed import Regions as Regions
from .known_probes.sex_chromosomes import on_sex_chromosomes as on_sex_chromosomes
from .known_probes.sex_chromosomes import unlisted_sex_probes as unlisted_sex_probes
from .known_probes.blood import blood_means as blood_means, blood_profile as blood_profile

# Writing files.
from .io.write.atomic import whole_file as whole_file, together as together, check_writable as check_writable
from .io.write.atomic import check_folder as check_folder
from .io.write.tables import check_table_path as check_table_path, write_record as write_record
from .io.write.tables import write_parts as write_parts, Columns as Columns, returning_frame as returning_frame
from .io.temporary import Store as Store, temporary_folder as temporary_folder

# Long work.
from .parallel import parallel_map as parallel_map, on_cluster as on_cluster, one_blas_thread as one_blas_thread
from .runtime.progress import progress as progress
from .runtime.compiling import kernel as kernel

# Clocks. `ClockLike` is whatever `epibridge.load_clock` takes, and `bmiq` calibrates.
from .clocks.loading import ClockLike as ClockLike
from .clocks.catalogue import ClockEntry as ClockEntry, folders_on_path as folders_on_path
from .clocks.apply import Applied as Applied
from .clocks.acceleration import Lines as Lines
from .clocks.engine import bmiq as bmiq

# Cell fractions. `CellsLike` is whatever `--cells` takes.
from .cells import CellReference as CellReference, CellsLike as CellsLike, plan_cells as plan_cells
from .cells import Deconvolution as Deconvolution

# Quality. `LEAST_CONTRAST` fails a sample, and `METRICS` are an array's controls.
from .quality import LEAST_CONTRAST as LEAST_CONTRAST
from .known_probes.sex_check import SexSignals as SexSignals
from .io.matrix.formats.idat.controls import METRICS as METRICS

# What is installed, downloaded or simulated.
from .registry import registry as registry
from .hookspecs import PublishedFile as PublishedFile
from .downloads import required as required
from .io.tables.published import published_manifests as published_manifests
from .simulated.cohort import simulate_cohort as simulate_cohort
from .simulated.studies import simulate_survey as simulate_survey, simulate_trial as simulate_trial
