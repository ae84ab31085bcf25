library(testthat)
library(epibridge)

test_check("epibridge")
