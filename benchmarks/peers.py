"""What a Python user would run: python peers.py JOB FILE [MODEL]."""

import pickle
import sys
from pathlib import Path


def read(path, **options):
    import pandas as pd

    return pd.read_csv(path, **options)


def bare(path):
    """The least that any selection must do."""
    import polars as pl

    x = pl.read_csv(path).to_numpy()
    print((x.T @ x).trace())


def describe(path):
    print(read(path, engine="pyarrow").describe(include="all"))


def corr(path):
    import numpy as np

    print(np.corrcoef(read(path, engine="pyarrow").select_dtypes("number"), rowvar=False)[-1])


def stepwise(path, level=0.05):
    """Refits the model for each candidate, as the usual recipes do."""
    import statsmodels.api as sm

    data, chosen = read(path), []

    def fit(terms):
        return sm.OLS(data.y, sm.add_constant(data[terms])).fit()

    while True:
        p = {term: fit([*chosen, term]).pvalues[term] for term in data.columns.drop(["y", *chosen])}
        if not p or min(p.values()) >= level:
            break
        chosen.append(min(p, key=p.get))
        while (inside := fit(chosen).pvalues.drop("const")).max() > level:
            chosen.remove(inside.idxmax())
    print(fit(chosen).summary())


def save(path, model, *terms):
    """Not timed: the model that `predict` loads."""
    import statsmodels.formula.api as smf

    fitted = smf.ols("y ~ " + " + ".join(terms), read(path, nrows=5_000)).fit()
    Path(model).write_bytes(pickle.dumps(fitted))


def predict(path, model):
    data = read(path)
    data["prediction"] = pickle.loads(Path(model).read_bytes()).predict(data)
    data.to_csv(sys.stdout, index=False)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
