# Models that are more than a weighted sum. `betas` is probes x samples, with no missing value.
summarise <- function(betas, summary, standardise, weights, baselines, rates) {
  if (standardise) betas <- t(scale(t(betas)))
  apply(betas, 2, switch(summary,
    mean = function(x) mean(weights * x),
    `upper-quantile` = function(x) unname(stats::quantile(x, 0.95)),
    contrast = function(x) mean(x[weights > 0]) - mean(x[weights < 0]),
    correlation = function(x) stats::cor(x, sign(weights)),
    decay = function(x) {
      misfit <- function(n) sum((baselines + weights * rates^(n - 1) - x)^2)
      starts <- seq(10, 10000, by = 10)
      near <- starts[which.min(vapply(starts, misfit, 0))]
      stats::optimize(misfit, c(max(10, near - 10), min(10000, near + 10)), tol = 1e-9)$minimum
    }
  ))
}

# The rows of `terms` are 1, age and the betas; `models` has a row of weights for each component.
grimage <- function(terms, models, females, cox, moments) {
  hazard <- colSums(as.vector(cox) * rbind(models %*% terms, terms[2, ], females))
  (hazard - moments[1]) / moments[2] * moments[4] + moments[3]
}

on_quantiles <- function(betas, target, weights) {
  apply(betas, 2, function(x) sum(weights * stats::quantile(target, (rank(x) - 1) / (length(x) - 1), names = FALSE)))
}

layer <- function(signal, weights, biases, activation) {
  biases <- as.vector(biases)
  if (activation == "gaussian") {
    return(apply(signal, 2, function(x) exp(-biases * colSums((t(weights) - x)^2))))
  }
  x <- weights %*% signal + biases
  if (activation == "selu") 1.0507009873554805 * ifelse(x > 0, x, 1.6732632423543772 * expm1(x)) else x
}
