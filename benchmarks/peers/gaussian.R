# Rscript gaussian.R PACKAGE FILE. The file's first column numbers the samples.
# Prints each sample's CPU seconds and negative log-likelihood, or nothing if the package is missing.
arguments <- commandArgs(trailingOnly = TRUE)
package <- arguments[1]
if (!suppressMessages(requireNamespace(package, quietly = TRUE))) quit()

objective <- switch(package,
  tclust = function(X) -tclust::tclust(X, 3, alpha = 0.1)$obj,
  teigen = function(X) -teigen::teigen(X, 3, models = "UUUU", scale = FALSE, verbose = FALSE)$logl,
  otrimle = function(X) -otrimle::rimle(X, 3, logicd = -12)$iloglik
)
table <- as.matrix(read.csv(arguments[2], header = FALSE))
set.seed(0)
invisible(objective(table[1:200, -1]))  # loads the package's code
for (number in unique(table[, 1])) {
  X <- table[table[, 1] == number, -1]
  seconds <- system.time(value <- objective(X))
  cat(seconds[["user.self"]] + seconds[["sys.self"]], format(value, digits = 15), "\n")
}
