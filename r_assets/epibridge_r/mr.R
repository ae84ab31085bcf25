# `x`, `sx`, `y` and `sy` have a row per exposure; `ld` is exposures x SNPs x SNPs.
estimates <- function(x, sx, y, sy, ld, median) {
  rows <- lapply(seq_len(nrow(x)), function(i) {
    input <- MendelianRandomization::mr_input(x[i, ], sx[i, ], y[i, ], sy[i, ], correlation = ld[i, , ])
    ivw <- MendelianRandomization::mr_ivw(input, correl = TRUE)
    row <- c(ivw_b = ivw@Estimate, ivw_se = ivw@StdError, ivw_q = ivw@Heter.Stat[1])
    if (ncol(x) < 3) {
      return(row)
    }
    egger <- MendelianRandomization::mr_egger(input, correl = TRUE)
    row <- c(row,
      egger_b = egger@Estimate, egger_se = egger@StdError.Est,
      egger_int = egger@Intercept, egger_int_se = egger@StdError.Int
    )
    if (median) {
      plain <- MendelianRandomization::mr_input(x[i, ], sx[i, ], y[i, ], sy[i, ])
      row <- c(row, median_b = MendelianRandomization::mr_median(plain, iterations = 2)@Estimate)
    }
    row
  })
  as.data.frame(do.call(rbind, rows))
}

multivariable <- function(x, y, sy, ld) {
  input <- MendelianRandomization::mr_mvinput(x, x * 0 + 1, as.vector(y), as.vector(sy), correlation = ld)
  fit <- MendelianRandomization::mr_mvivw(input, correl = TRUE)
  unname(c(fit@Estimate, fit@StdError))
}

# A quantitative trait of unknown SD against a binary one.
colocalise <- function(b1, se1, b2, se2, maf, n) {
  snp <- as.character(seq_along(b1))
  first <- list(snp = snp, beta = b1, varbeta = se1^2, type = "quant", MAF = maf, N = n)
  second <- list(snp = snp, beta = b2, varbeta = se2^2, type = "cc")
  utils::capture.output(fit <- suppressWarnings(coloc::coloc.abf(first, second)))
  unname(fit$summary[-1])
}
