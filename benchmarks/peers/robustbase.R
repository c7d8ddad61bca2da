# Fit each sample in a CSV file (sample number, features, y) with robustbase's defaults.
# Prints a line for each: ltsReg's CPU seconds and objective, then lmrob's seconds and scale.
library(robustbase)
set.seed(0)

least_seconds <- function(fit, repeats) {
  once <- function() sum(system.time(for (i in seq_len(repeats)) fit())[1:2]) / repeats
  min(once(), once())
}

data <- read.csv(commandArgs(TRUE)[1], header = FALSE)
for (rows in split(data[-1], data[[1]])) {
  X <- as.matrix(rows[-ncol(rows)])
  y <- rows[[ncol(rows)]]
  repeats <- ceiling(1000 / length(y))  # the clock counts milliseconds
  lts <- function() ltsReg(X, y, mcd = FALSE)  # without the distances for its plots, which take half its time
  mm <- function() lmrob(y ~ X)
  trimmed <- lts()
  squares <- sort((y - cbind(1, X) %*% trimmed$raw.coefficients)^2)
  figures <- c(least_seconds(lts, repeats), sum(squares[seq_len(trimmed$quan)]), least_seconds(mm, repeats), mm()$scale)
  cat(format(figures, digits = 15), "\n")
}
