# What an R user would run: Rscript peers.R JOB FILE. A job that times itself prints one line of JSON last.
arguments <- commandArgs(TRUE)
job <- arguments[1]
path <- arguments[2]

fast_read <- function() data.table::fread(path, data.table = FALSE, stringsAsFactors = TRUE)
predictors <- function(d) as.matrix(d[names(d) != "y"])
seconds <- function(expression) system.time(expression)[["elapsed"]]
answer <- function(...) cat("\n{", paste0('"', names(list(...)), '":', list(...), collapse = ","), "}\n", sep = "")
numbers <- function(values) paste0("[", paste(sprintf("%.17g", values), collapse = ","), "]")
words <- function(values) paste0('["', paste(values, collapse = '","'), '"]')

best_by_bic <- function(x, y, method, most) {
  found <- summary(leaps::regsubsets(x, y, method = method, nvmax = most))
  found$which[which.min(found$bic), -1]
}
leaps_then_lm <- function(method, most = 100) {
  d <- fast_read()
  x <- predictors(d)
  print(summary(lm(d$y ~ x[, best_by_bic(x, d$y, method, min(most, ncol(x)))])))
}
time_search <- function(search) {
  library(lmSubsets)
  d <- read.csv(path)
  x <- predictors(d)
  took <- seconds(result <- search(x, d$y))
  for (i in seq_len(if (took < 3) 2 else 0)) took <- min(took, seconds(search(x, d$y)))
  answer(seconds = took, sse = numbers(deviance(result)))
}
time_glm_search <- function(type) {
  d <- fast_read()
  family <- if (max(d$y) > 1) c("poisson", "log") else c("binomial", "logit")
  search <- function() VariableSelection(
    y ~ ., data = d, family = family[1], link = family[2], type = type, metric = "AIC",
    parallel = TRUE, nthreads = parallel::detectCores(), showprogress = FALSE
  )
  library(BranchGLM)
  took <- seconds(result <- search())
  for (i in seq_len(if (took < 3) 2 else 0)) took <- min(took, seconds(search()))
  answer(seconds = took, aic = numbers(min(result$bestmetrics, na.rm = TRUE)))
}

time_lasso <- function() {
  library(glmnet)
  d <- fast_read()
  x <- predictors(d)
  family <- if (all(d$y %in% 0:1)) "binomial" else "gaussian"
  took <- seconds(path <- cv.glmnet(x, d$y, family = family)$glmnet.fit)
  for (i in seq_len(if (took < 5) 2 else 0)) took <- min(took, seconds(cv.glmnet(x, d$y, family = family)))
  eta <- predict(path, x)
  loss <- colMeans(if (family == "binomial") log1p(exp(eta)) - d$y * eta else (d$y - eta)^2 / 2)
  sizes <- colSums(abs(as.matrix(path$beta)) * sqrt(colMeans(x^2) - colMeans(x)^2))
  answer(seconds = took, penalties = numbers(path$lambda), objectives = numbers(loss + path$lambda * sizes))
}

invisible(switch(job,
  summary = print(summary(fast_read())),
  cor = print(cor(Filter(is.numeric, fast_read()))["y", ]),
  lm = print(summary(lm(y ~ ., fast_read()))),
  leaps_forward = leaps_then_lm("forward"),
  leaps_backward = leaps_then_lm("backward"),
  leaps_exhaustive = leaps_then_lm("exhaustive"),
  leaps_pairs = leaps_then_lm("exhaustive", 2),
  olsrr = print(olsrr::ols_step_both_p(lm(y ~ ., read.csv(path)), p_enter = 0.05, p_remove = 0.05)),
  step = {
    d <- read.csv(path)
    print(summary(step(lm(y ~ 1, d), formula(terms(y ~ ., data = d)), trace = 0)))
  },
  step_interactions = answer(terms = words(labels(terms(step(lm(y ~ .^2, read.csv(path)), trace = 0))))),
  step_bootstraps = {
    d <- read.csv(path)
    answer(each = seconds(for (i in 1:100) {
      rows <- d[sample(nrow(d), replace = TRUE), ]
      step(lm(y ~ ., rows), trace = 0)
    }) / 100)
  },
  leaps_bootstraps = {
    d <- read.csv(path)
    x <- predictors(d)
    loadNamespace("leaps")
    answer(each = seconds(for (i in 1:1000) {
      rows <- sample(nrow(x), replace = TRUE)
      best_by_bic(x[rows, ], d$y[rows], "backward", ncol(x))
    }) / 1000)
  },
  lmSubsets = time_search(lmSubsets),
  lmSelect = time_search(lmSelect), # by BIC
  glmnet = {
    d <- fast_read()
    print(glmnet::cv.glmnet(predictors(d), d$y))
  },
  glmnet_path = time_lasso(),
  binomial = ,
  poisson = print(summary(glm(y ~ ., job, fast_read()))),
  gamma = print(summary(glm(y ~ ., Gamma("log"), fast_read()))),
  negbin = print(summary(MASS::glm.nb(y ~ ., fast_read()))),
  step_negbin = {
    d <- read.csv(path)
    print(MASS::stepAIC(MASS::glm.nb(y ~ 1, d), formula(terms(y ~ ., data = d)), trace = 0))
  },
  Branch_backward = time_glm_search("fast backward"),
  Branch_forward = time_glm_search("forward"),
  Branch_allsubsets = time_glm_search("switch branch and bound"),
  stop("unknown job")
))
