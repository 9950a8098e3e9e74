"""The benchmark's inputs. The target is always y."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

# rows, predictors, those with an effect, correlation of neighbours, signal-to-noise ratio
RECIPES = {
    "small": (500, 20, 6, 0.5, 1),
    "medium": (10_000, 100, 20, 0.5, 2),
    "wide": (5_000, 1_000, 50, 0.5, 2),
    "tall": (1_000_000, 50, 15, 0.5, 2),
    "genes": (200, 20_000, 8, 0.5, 5),
    "mild60": (1_000, 60, 15, 0.5, 1),
    "hard40": (200, 40, 10, 0.9, 1),
    "hard50": (200, 50, 12, 0.9, 1),
    "hard60": (200, 60, 15, 0.9, 1),
    "hard100": (500, 100, 15, 0.8, 1),
    "sparse300": (1_000, 300, 10, 0.5, 1),
    "half50": (1_000, 50, 25, 0.0, 25),  # as in Hofmann et al. (2020)
    "half56": (1_000, 56, 28, 0.0, 28),
}
# family, rows, predictors, those with an effect, correlation of neighbours, sd of the linear predictor
GENERALISED = {
    "logit40": ("binomial", 1_000, 40, 20, 0.5, 2),
    "weak30": ("binomial", 500, 30, 6, 0.7, 1.2),
    "weak40": ("binomial", 500, 40, 8, 0.7, 1.2),
    "logit100": ("binomial", 1_000, 100, 30, 0.5, 2),
    "logit_medium": ("binomial", 20_000, 60, 15, 0.5, 1.5),
    "logit_tall": ("binomial", 1_000_000, 50, 15, 0.5, 1.5),
    "logit_wide": ("binomial", 5_000, 1_000, 30, 0.5, 2),
    "logit_genes": ("binomial", 200, 20_000, 5, 0.5, 2),
    "counts": ("poisson", 20_000, 60, 15, 0.5, 0.7),
    "spread_counts": ("negbin", 20_000, 60, 15, 0.5, 0.7),
    "costs": ("gamma", 20_000, 60, 15, 0.5, 0.7),
}


def predictors(rows, width, effects, rho, random):
    """And their signal."""
    x = random.standard_normal((rows, width))
    for j in range(1, width):
        x[:, j] = rho * x[:, j - 1] + np.sqrt(1 - rho**2) * x[:, j]
    slopes = np.zeros(width)
    slopes[random.choice(width, effects, replace=False)] = random.choice([-1, 1], effects)
    return {f"x{j + 1}": x[:, j].round(4) for j in range(width)}, x @ slopes


def numeric(rows, width, effects, rho, signal_to_noise, seed):
    columns, signal = predictors(rows, width, effects, rho, random := np.random.default_rng(seed))
    return columns | {"y": (signal + random.standard_normal(rows) * signal.std() / np.sqrt(signal_to_noise)).round(4)}


def generalised(family, rows, width, effects, rho, spread, seed):
    columns, signal = predictors(rows, width, effects, rho, random := np.random.default_rng(seed))
    means = np.exp(signal * spread / signal.std() - 0.5)
    draws = {
        "binomial": lambda: random.binomial(1, means / (1 + means)),
        "poisson": lambda: random.poisson(means),
        "negbin": lambda: random.poisson(random.gamma(3, means)),
        "gamma": lambda: random.gamma(3, 100 * means).round(2),
    }
    return columns | {"y": draws[family]()}


def categories(seed):
    """Shaped like housing data: 3,000 rows, 30 numbers, and 40 categories of 2 to 12 uneven levels."""
    columns = numeric(3_000, 30, 8, 0.5, 2, seed)
    y, random = columns.pop("y"), np.random.default_rng([seed, 1])
    for j in range(40):
        levels = 2 + j % 11
        codes = random.choice(levels, len(y), p=(shares := 1 / np.arange(1, levels + 1)) / shares.sum())
        columns[f"c{j + 1}"] = np.char.add("level", codes.astype(str))
        y = y + random.standard_normal(levels)[codes] * (j % 4 == 0)
    return columns | {"y": y.round(4)}


def diabetes(width):
    """The ten predictors of Efron et al. (2004), then their squares and products."""
    from sklearn.datasets import load_diabetes

    x, y = load_diabetes(return_X_y=True)
    pairs = [(i, j) for i in range(10) for j in range(i, 10) if (i, j) != (1, 1)]  # v1 has two values
    columns = {f"v{j}": x[:, j] for j in range(10)} | {f"v{i}_{j}": 100 * x[:, i] * x[:, j] for i, j in pairs}
    return dict(list(columns.items())[:width]) | {"y": y}


def write(name, seed, path):
    draft = Path(path).with_suffix(".part")
    with draft.open("wb") as file:
        if name == "tall10":  # the rows of tall, ten times over
            table = pa.table(numeric(*RECIPES["tall"], seed))
            pa.csv.write_csv(pa.concat_tables([table] * 10), file)
        elif name in GENERALISED:
            pa.csv.write_csv(pa.table(generalised(*GENERALISED[name], seed)), file)
        elif name.startswith("diabetes"):
            pa.csv.write_csv(pa.table(diabetes(int(name.removeprefix("diabetes")))), file)
        else:
            pa.csv.write_csv(
                pa.table(categories(seed) if name == "categories" else numeric(*RECIPES[name], seed)), file
            )
    draft.rename(path)


if __name__ == "__main__":
    import sys

    write(sys.argv[1], int(sys.argv[2]), sys.argv[3])
