mr_run <- function(meqtl, cpgs, outcome, ld, ...) {
  call_with_studies("mr.run", list(meqtl = meqtl, cpgs, outcome = outcome, ld), list(...))
}

mr_coloc <- function(exposure, outcome, ...) {
  call_with_studies("mr.coloc", list(exposure = exposure, outcome = outcome), list(...))
}

mr_mediate <- function(meqtl, cpgs, eqtl, outcome, ld, ...) {
  call_with_studies("mr.mediate", list(meqtl = meqtl, cpgs, eqtl = eqtl, outcome = outcome, ld), list(...))
}

mr_rg <- function(gwas, ld_scores, ...) {
  call_with_studies("mr.rg", list(gwas = gwas, ld_scores), list(...))
}

# The named inputs are summary statistics. As in the command, options such as outcome_type describe them.
call_with_studies <- function(name, inputs, options) {
  for (role in setdiff(names(inputs), "")) {
    prefix <- paste0(role, "_")
    own <- which(startsWith(as.character(names(options)), prefix))
    about <- stats::setNames(options[own], substring(names(options)[own], nchar(prefix) + 1))
    options[own] <- NULL
    inputs[[role]] <- studies(inputs[[role]], about, prefix)
  }
  do.call(function(...) epibridge_call(name, ...), c(unname(inputs), options))
}

# One study or several. Each option has a value for all, or one for each.
studies <- function(sources, about, prefix) {
  if (inherits(sources, "python.builtin.object") && !length(about)) {
    return(sources)
  }
  sources <- if (is.character(sources) || is.vector(sources, "list")) as.list(sources) else list(sources)
  about <- Filter(Negate(is.null), about)
  if (is.null(about[["name"]])) about$name <- names(sources)
  if (!is.null(about[["columns"]])) {
    if (is.null(names(about$columns))) fail("usage", paste0("Write `", prefix, 'columns` as c(beta = "Effect").'))
    about$columns <- list(as.list(about$columns))
  }
  for (field in names(about)[!lengths(about) %in% c(1, length(sources))]) {
    fail("usage", paste0("`", prefix, field, "` needs one value, or one for each file."))
  }
  made <- .mapply(function(...) epibridge_call("mr.Study", ...), c(list(unname(sources)), about), NULL)
  if (length(made) == 1) made[[1]] else made
}
