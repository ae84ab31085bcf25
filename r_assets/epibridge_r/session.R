versions <- function(packages) {
  installed <- function(name) {
    if (nzchar(system.file(package = name))) as.character(utils::packageVersion(name)) else NA_character_
  }
  c(as.character(getRversion()), vapply(packages, installed, ""))
}
