# `betas` is probes x samples and `profiles` is probes x cell types. Each returns samples x cell types.
by_sample <- function(betas, profiles, fit) {
  t(apply(betas, 2, function(sample) {
    measured <- !is.na(sample)
    fit(sample[measured], profiles[measured, ])
  }))
}

rpc <- function(betas, profiles) {
  by_sample(betas, profiles, function(y, x) {
    proportions(pmax(stats::coef(MASS::rlm(cbind(1, x), y, maxit = 500))[-1], 0))
  })
}

cp <- function(betas, profiles) {
  types <- ncol(profiles)
  by_sample(betas, profiles, function(y, x) {
    quadprog::solve.QP(crossprod(x), crossprod(x, y), cbind(diag(types), -1), c(numeric(types), -1))$solution
  })
}

epidish <- function(betas, profiles, method) {
  rownames(betas) <- rownames(profiles) <- seq_len(nrow(betas))
  EpiDISH::epidish(betas, profiles, method = method, maxit = 500)$estF
}

acceleration <- function(scores, ages, fractions) {
  predictors <- if (is.null(fractions)) ages else cbind(ages, fractions[, -1])
  as.vector(stats::residuals(stats::lm(scores ~ predictors, na.action = stats::na.exclude)))
}
