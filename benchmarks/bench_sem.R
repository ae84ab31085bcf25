# Times a peer on a matrix of doubles stored probe after probe. Prints seconds, then hypo and hyper counts.
arguments <- commandArgs(TRUE)
probes <- as.integer(arguments[3])
samples <- as.integer(arguments[4])
by_sample <- matrix(readBin(arguments[2], "double", probes * samples), samples)

if (arguments[1] == "SEMdetectR") {
  cohort <- as.data.frame(by_sample)
  count <- function() {
    utils::capture.output(found <- SEMdetectR::detectSEM(cohort, array = "450k"))
    c(found$hypoSEM, found$hyperSEM)
  }
} else {
  betas <- t(by_sample)
  count <- function() {
    total <- 0
    for (rows in split(seq_len(probes), (seq_len(probes) - 1) %/% 2000)) {
      block <- betas[rows, , drop = FALSE]
      quartiles <- matrixStats::rowQuantiles(block, probs = c(0.25, 0.75))
      reach <- 3 * (quartiles[, 2] - quartiles[, 1])
      reach[reach == 0] <- Inf
      total <- total + c(colSums(block < quartiles[, 1] - reach), colSums(block > quartiles[, 2] + reach))
    }
    total
  }
}
seconds <- system.time(counts <- count())[["elapsed"]]
cat(seconds, counts, "\n")
