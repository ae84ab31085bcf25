# `route` starts with the object's name in an .RData file, or with "" for an .rds file.
find_fit <- function(file, route) {
  if (nzchar(route[1])) {
    objects <- new.env()
    load(file, envir = objects)
    found <- objects[[route[1]]]
  } else {
    found <- readRDS(file)
  }
  for (step in route[-1]) {
    found <- found[[if (step %in% names(found)) step else as.integer(step)]]
  }
  found
}

# `betas` has a row for each feature whose weight is not zero, in the fit's order, and a column per sample.
predict_saved <- function(file, route, lambda, betas) {
  loadNamespace("glmnet")
  fit <- find_fit(file, route)
  used <- as.vector(stats::coef(fit, s = lambda))[-1] != 0
  features <- matrix(0, ncol(betas), length(used))
  features[, used] <- t(betas)
  as.vector(stats::predict(fit, newx = features, s = lambda))
}
