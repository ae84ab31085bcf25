# Horvath's calibration of one sample, from its description. All values lie strictly between 0 and 1.
beta_mixture <- function(x, cuts) {
  shares <- outer(findInterval(x, cuts, left.open = TRUE), 0:2, "==") * 1
  centres <- Inf
  for (step in 1:5) {
    shapes <- apply(shares, 2, function(share) {
      misfit <- function(p) -stats::weighted.mean(stats::dbeta(x, exp(p[1]), exp(p[2]), log = TRUE), share)
      exp(stats::nlminb(c(1, 1), misfit)$par)
    })
    joint <- sapply(1:3, function(k) mean(shares[, k]) * stats::dbeta(x, shapes[1, k], shapes[2, k]))
    shares <- joint / rowSums(joint)
    moved <- max(abs(shapes[1, ] / colSums(shapes) - centres))
    centres <- shapes[1, ] / colSums(shapes)
    if (moved < 0.001) break
  }
  list(shapes = shapes, centres = centres, cuts = unname(tapply(x, max.col(shares, "first"), max))[1:2])
}

peaks <- function(x, cuts) {
  sapply(list(x[x < cuts[1]], x[x > cuts[2]]), function(side) with(stats::density(side), x[which.max(y)]))
}

calibrate <- function(sample, target) {
  sample <- as.vector(sample)
  goal <- beta_mixture(as.vector(target), c(0.2, 0.75))
  own <- beta_mixture(sample, goal$cuts + peaks(sample, c(0.4, 0.6)) - peaks(target, goal$cuts))
  onto <- function(x, k) {
    tail <- stats::pbeta(x, own$shapes[1, k], own$shapes[2, k], log.p = TRUE)
    stats::qbeta(tail, goal$shapes[1, k], goal$shapes[2, k], log.p = TRUE)
  }
  low <- sample <= own$cuts[1]
  high <- sample >= own$cuts[2] & sample > own$centres[3]
  between <- !low & !high
  result <- sample
  result[low] <- onto(sample[low], 1)
  result[high] <- onto(sample[high], 3)
  shifts <- c(max(result[low]) - max(sample[low]), min(result[high]) - min(sample[high]))
  result[between] <- sample[between] + stats::approx(range(sample[between]), shifts, sample[between])$y
  result
}
