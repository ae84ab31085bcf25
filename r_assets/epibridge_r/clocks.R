# The core clocks, from their papers. `betas` is probes x samples, and `weights` is the file of published tables.
published <- function(weights, clock) {
  tables <- utils::read.csv(weights)
  table <- tables[tables$clock == clock, ]
  constant <- grepl("Intercept", table$probe)
  list(intercept = sum(table$coef[constant]), sites = table[!constant, ])
}

fill_gaps <- function(betas) {
  betas <- betas[rowSums(!is.na(betas)) > 0, , drop = FALSE]
  ifelse(is.na(betas), rowMeans(betas, na.rm = TRUE), betas)
}

horvath_age <- function(x) ifelse(x < 0, 21 * exp(x) - 1, 21 * x + 20)

# Absent probes are dropped.
score <- function(clock, betas, probes, weights) {
  rownames(betas) <- probes
  model <- published(weights, clock)
  sites <- model$sites[model$sites$probe %in% probes[rowSums(!is.na(betas)) > 0], ]
  used <- betas[sites$probe, , drop = FALSE]
  if (clock == "EpiTOC2") {
    divisions <- function(base) 2 * colMeans((used - base) / (sites$delta * (1 - base)), na.rm = TRUE)
    return(cbind(divisions(sites$beta0), divisions(0)))
  }
  values <- if (clock == "Zhang") scale(fill_gaps(betas))[sites$probe, , drop = FALSE] else fill_gaps(used)
  total <- model$intercept + colSums(values * sites$coef)
  total[colSums(!is.na(used)) == 0] <- NA
  if (clock == "Horvath") horvath_age(total) else total
}

fill_horvath <- function(betas, probes, means, weights) {
  rownames(betas) <- probes
  model <- published(weights, "Horvath")
  w <- model$sites$coef
  has <- model$sites$probe %in% probes
  t(apply(fill_gaps(betas)[model$sites$probe[has], ], 2, function(beta) {
    distance <- beta - means[has]
    shift <- sum(w[has] * distance) / sum(abs(w[has]))
    scatter <- sqrt(mean((distance - sign(w[has]) * shift)^2))
    leverage <- sum(abs(w[!has])) / sum(abs(w[has]))
    total <- model$intercept + sum(w[has] * beta) + sum(w[!has] * (means[!has] + sign(w[!has]) * shift))
    error <- scatter * sqrt(sum(w[!has]^2) + leverage^2 * sum(w[has]^2))
    c(horvath_age(total), error * if (total < 0) 21 * exp(total) else 21)
  }))
}

epimitclocks <- function(betas, probes) {
  library(EpiMitClocks)
  rownames(betas) <- probes
  found <- EpiMitClocks::epiTOC2(betas)
  cbind(found$tnsc, found$tnsc2)
}

fit_and_predict <- function(betas, probes, ages, file) {
  x <- t(betas)
  colnames(x) <- probes
  fit <- glmnet::cv.glmnet(x, ages, alpha = 0.5, foldid = rep_len(1:5, length(ages)))
  saveRDS(fit, file)
  as.vector(stats::predict(fit, x, s = "lambda.min"))
}
