# Matrices have probes in rows. With `package`, SEMdetectR does the work.

as_cohort <- function(betas) stats::setNames(as.data.frame(t(betas)), paste0("p", seq_len(nrow(betas))))

from_package <- function(name) utils::getFromNamespace(name, "SEMdetectR")

row_quartiles <- function(betas) t(apply(betas, 1, stats::quantile, c(0.25, 0.75), na.rm = TRUE, names = FALSE))

# A row per sample: hypoSEMs, hyperSEMs.
counts <- function(betas, reference, package) {
  if (package) {
    found <- suppressWarnings(from_package("CountSEM")(as_cohort(betas), as_cohort(reference)))
    return(cbind(found$hypoSEM, found$hyperSEM))
  }
  quartiles <- row_quartiles(reference)
  reach <- 3 * (quartiles[, 2] - quartiles[, 1])
  reach[reach == 0] <- NA
  cbind(colSums(betas < quartiles[, 1] - reach, na.rm = TRUE), colSums(betas > quartiles[, 2] + reach, na.rm = TRUE))
}

# q1, q3, mean, SD, skewness, kurtosis, min, max, IQR and range.
probe_statistics <- function(betas, package) {
  if (package) {
    # Its quartile columns are named by position here, because their names depend on the number of cores.
    return(as.matrix(from_package("GetStats")(as_cohort(betas)))[, c(2, 3, 1, 5, 4, 8, 6, 7, 9, 10)])
  }
  quartiles <- row_quartiles(betas)
  means <- rowMeans(betas, na.rm = TRUE)
  moment <- function(power) rowMeans((betas - means)^power, na.rm = TRUE)
  ends <- t(apply(betas, 1, range, na.rm = TRUE))
  cbind(
    quartiles, means, apply(betas, 1, stats::sd, na.rm = TRUE), moment(3) / moment(2)^1.5, moment(4) / moment(2)^2,
    ends, quartiles[, 2] - quartiles[, 1], ends[, 2] - ends[, 1]
  )
}

classes <- function(betas, package) {
  statistics <- probe_statistics(betas, package)
  set.seed(1)
  fit <- if (package) from_package("GetClusters")(statistics) else stats::kmeans(scale(statistics), 3, 100, 10)
  class <- rank(fit$centers[, 3])[fit$cluster]
  by_class <- vapply(1:3, function(k) {
    members <- betas[class == k, , drop = FALSE]
    counts(members, members, package) + 0
  }, matrix(0, ncol(betas), 2))
  list(
    statistics = statistics, objective = fit$tot.withinss, class = class,
    counts = cbind(by_class[, 1, ], by_class[, 2, ])
  )
}

agreement <- function(ratings) {
  fit <- irr::icc(ratings, model = "twoway", type = "agreement", unit = "single")
  c(fit$value, fit$lbound, fit$ubound, fit$Fvalue, fit$df2, fit$p.value)
}
