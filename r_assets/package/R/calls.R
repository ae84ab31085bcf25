epibridge_call <- function(.name, ...) {
  arguments <- lapply(list(...), to_python)
  named <- if (is.null(names(arguments))) logical(length(arguments)) else nzchar(names(arguments))
  answer <- bridge()$call(.name, unname(arguments[!named]), arguments[named])
  for (note in answer[["notes"]]) message(note)
  if (!is.null(answer[["error"]])) fail(answer[["kind"]], answer[["error"]])
  if (is.null(answer[["value"]])) invisible() else from_python(answer[["value"]])
}

epibridge_available <- function() {
  tryCatch(!is.null(bridge()), error = function(error) FALSE)
}

apply_clocks <- function(x, clocks, ...) epibridge_call("apply", x, clocks, ...)
