# An R argument as the value that Python takes.
to_python <- function(x) {
  if (is.null(x) || inherits(x, "python.builtin.object")) {
    x
  } else if (isS4(x) && methods::is(x, "SummarizedExperiment")) {
    from_summarized_experiment(x)
  } else if (isS4(x) && methods::is(x, "eSet")) {
    read <- function(name) Biobase::assayDataElement(x, name)
    experiment(Biobase::assayDataElementNames(x), read, Biobase::pData(x))
  } else if (is.data.frame(x) || (isS4(x) && methods::is(x, "DataFrame"))) {
    bridge()$from_serialised(serialize(x, NULL))
  } else if (length(dim(x)) == 2) {
    from_matrix(x)
  } else if (is.list(x)) {
    lapply(x, to_python)
  } else if (is.factor(x)) {
    to_python(as.character(x))
  } else if (!is.atomic(x) || anyNA(x)) {
    fail("usage", "An argument is NA, or of a kind that epibridge cannot take. Use NULL for no value.")
  } else if (length(x) != 1 || !is.null(names(x))) {
    if (!is.null(names(x)) && all(nzchar(names(x)))) as.list(x) else as.list(unname(x))
  } else if (is.character(x) && startsWith(x, "~")) {
    path.expand(x)
  } else {
    x
  }
}

from_matrix <- function(x) {
  if (isS4(x) && methods::is(x, "sparseMatrix")) {
    fail("input", "The matrix is sparse, so a cell that it lacks may be missing or 0. If 0, pass as.matrix(x).")
  }
  if (!is.matrix(x)) x <- as.matrix(x)
  # Doubles are shared with Python, not copied, where reticulate can use the installed numpy.
  if (is.double(x) && !is.object(x) && reticulate::py_numpy_available()) {
    bridge()$from_array(x, rownames(x), colnames(x))
  } else {
    bridge()$from_serialised(serialize(x, NULL))
  }
}

from_summarized_experiment <- function(x) {
  assays <- SummarizedExperiment::assayNames(x)
  if (is.null(assays)) assays <- as.character(seq_along(SummarizedExperiment::assays(x)))
  read <- function(name) SummarizedExperiment::assay(x, match(name, assays))
  experiment(assays, read, SummarizedExperiment::colData(x))
}

# Python chooses the assay, and only that one is read.
experiment <- function(assays, read, about_samples) {
  bridge()$Experiment(as.list(assays), function(name) to_python(read(name)), to_python(about_samples))
}

# A Python result as an R value.
from_python <- function(x) {
  if (!is.list(x) || inherits(x, "python.builtin.object")) {
    x
  } else if (".table" %in% names(x)) {
    structure(unserialize(x[[".table"]]), run = x[["run"]])
  } else {
    lapply(x, from_python)
  }
}
