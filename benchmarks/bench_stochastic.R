# `loop` is the script that defines step_loop.
time_cohort <- function(loop, ...) {
  source(loop)
  set.seed(1)
  seconds <- numeric(3)
  for (run in 1:3) seconds[run] <- system.time(betas <- step_loop(...))[["elapsed"]]
  list(betas = betas, seconds = min(seconds))
}

# Two successive 4 by 4 grids with the paper's 50 runs at each point, then three cohorts and glmnet.
time_build <- function(loop, matrix, sheet) {
  source(loop)
  set.seed(1)
  started <- proc.time()[["elapsed"]]
  betas <- as.matrix(read.csv(matrix, row.names = 1))
  ages <- read.csv(sheet)$age
  young <- betas[, ages <= 45]
  old <- rowMeans(betas[, ages >= 83])
  effects <- old - rowMeans(young)
  error <- function(gamma, sigma) {
    ends <- step_loop(replicate(50, rowMeans(young)), effects, rep(35 * 38, 50), gamma, sigma)
    median(abs(rowMeans(ends) - old))
  }
  best <- list(gamma = 8, sigma = 5e-4)
  for (reach in c(3, 1.4)) {
    factors <- reach^seq(-1, 1, length.out = 4)
    grid <- expand.grid(gamma = best$gamma * factors, sigma = best$sigma * factors)
    grid$mae <- mapply(error, grid$gamma, grid$sigma)
    best <- grid[which.min(grid$mae), ]
  }
  simulated <- rep(45:83, each = 5)
  cohorts <- replicate(3, simplify = FALSE, {
    start <- young[, sample(ncol(young), length(simulated), replace = TRUE)]
    t(step_loop(start, effects, 35 * (simulated - 45), best$gamma, best$sigma))
  })
  path <- glmnet::glmnet(cohorts[[1]], simulated, alpha = 0.5, lambda = (1000:0) / 1000)
  chosen <- which.min(colMeans((predict(path, cohorts[[2]]) - simulated)^2))
  between <- ages > 45 & ages < 83
  list(
    mae = best$mae,
    r_simulated = cor(predict(path, cohorts[[3]])[, chosen], simulated),
    r = cor(predict(path, t(betas[, between]))[, chosen], ages[between]),
    seconds = proc.time()[["elapsed"]] - started
  )
}
