# The process exactly as it is defined, one step at a time, for all CpGs and people at once.
# `start` is CpGs by people, and `steps` has a number for each person.
step_loop <- function(start, effects, steps, gamma, sigma) {
  x <- qnorm(pmin(pmax(start, 1e-6), 1 - 1e-6))
  chance <- 1 - exp(-gamma * abs(effects))
  move <- sigma * sign(effects)
  oldest_first <- order(steps, decreasing = TRUE)
  x <- x[, oldest_first, drop = FALSE]
  for (step in seq_len(max(steps))) {
    changed <- which(runif(nrow(x) * sum(steps >= step)) < chance)
    x[changed] <- x[changed] + move[(changed - 1L) %% nrow(x) + 1L] * abs(rnorm(length(changed)))
  }
  pnorm(x[, order(oldest_first), drop = FALSE])
}

seeded_loop <- function(seed, ...) {
  set.seed(seed)
  step_loop(...)
}

# `scores` has four columns: a twin and its original, twice.
rr2_families <- function(scores, ages, cohort) {
  r2 <- t(sapply(split(seq_along(ages), cohort), function(rows) cor(scores[rows, ], ages[rows])^2))
  first <- r2[, 1] / r2[, 2]
  second <- r2[, 3] / r2[, 4]
  weighted <- coef(summary(lm(I(first - second) ~ 1, weights = as.vector(table(cohort)))))
  list(
    rr2 = c(first, second, mean(first), sd(first), mean(second), sd(second)),
    tests = c(
      wilcox.test(first, second, paired = TRUE, alternative = "greater")$p.value,
      weighted[1:2], pt(weighted[3], length(first) - 1, lower.tail = FALSE)
    )
  )
}
