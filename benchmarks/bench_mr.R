# The usual loop over CpGs: harmonise, clump with PLINK, get signed LD from PLINK, estimate.
# Returns the estimates for `sample`, the seconds spent reading the files, and the seconds spent in the loop.
loop <- function(folder, sample, plink, p) {
  loadNamespace("MendelianRandomization")
  read <- function(name) utils::read.delim(file.path(folder, name))
  reading <- system.time({
    meqtl <- read("meqtl.tsv")
    outcome <- read("lifespan.tsv")
    bim <- utils::read.delim(file.path(folder, "panel.bim"), header = FALSE)
    meqtl$outcome_row <- match(meqtl$snp, outcome$snp)
    meqtl$panel_row <- match(meqtl$snp, bim$V2)
    rows <- split(seq_len(nrow(meqtl)), meqtl$cpg)
  })
  scratch <- tempfile()
  run_plink <- function(...) {
    arguments <- c("--bfile", file.path(folder, "panel"), "--out", scratch, "--memory", 256, "--keep-allele-order", ...)
    system2(plink, shQuote(arguments), stdout = FALSE, stderr = FALSE)
  }
  one <- function(cpg) {
    x <- meqtl[rows[[cpg]], ]
    x <- x[2 * stats::pnorm(-abs(x$beta / x$se)) < p, ]
    x <- x[!(paste0(x$ea, x$oa) %in% c("AT", "TA", "CG", "GC") & x$eaf > 0.42 & x$eaf < 0.58), ]
    if (nrow(x) == 0) {
      return(NA_real_)
    }
    ranks <- data.frame(SNP = x$snp, P = rank(-abs(x$beta / x$se), ties.method = "first") * 1e-10)
    utils::write.table(ranks, scratch, quote = FALSE, row.names = FALSE)
    run_plink("--clump", scratch, "--clump-r2", 0.3, "--clump-kb", 4000)
    x <- x[x$snp %in% utils::read.table(paste0(scratch, ".clumped"), header = TRUE)$SNP, ]
    y <- outcome[x$outcome_row, ]
    by <- ifelse(y$ea == x$ea, y$beta, -y$beta)
    if (nrow(x) == 1) {
      return(by / x$beta)
    }
    writeLines(x$snp, scratch)
    run_plink("--extract", scratch, "--r", "square")
    signs <- ifelse(bim$V5[x$panel_row] == x$ea, 1, -1)
    ld <- as.matrix(utils::read.table(paste0(scratch, ".ld"))) * outer(signs, signs)
    input <- MendelianRandomization::mr_input(x$beta, x$se, by, y$se, correlation = unname(ld))
    egger <- if (nrow(x) > 2) MendelianRandomization::mr_egger(input, correl = TRUE)
    ivw <- MendelianRandomization::mr_ivw(input, correl = TRUE)
    if (!is.null(egger) && egger@Pvalue.Int < 0.05) egger@Estimate else ivw@Estimate
  }
  looping <- system.time(b <- vapply(sample, one, 0))
  list(b = unname(b), reading = reading[["elapsed"]], looping = looping[["elapsed"]])
}

# The best of three timings of coloc.abf, per call and without its printing.
colocalise <- function(b1, se1, b2, se2, calls) {
  snp <- as.character(seq_along(b1))
  first <- list(snp = snp, beta = b1, varbeta = se1^2, type = "quant", sdY = 1)
  second <- list(snp = snp, beta = b2, varbeta = se2^2, type = "cc")
  sink(nullfile())
  on.exit(sink())
  once <- function() suppressWarnings(coloc::coloc.abf(first, second))
  posteriors <- unname(once()$summary[-1])
  seconds <- replicate(3, system.time(for (i in seq_len(calls)) once())[["elapsed"]])
  list(posteriors = posteriors, seconds = min(seconds) / calls)
}
