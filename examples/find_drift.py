"""Find the column that an upstream change broke, from the traffic through a trained model.

The loan applications are synthetic. Pass a file name to get the HTML report too.
"""

import sys

import numpy as np
import pyarrow as pa

import warpwood as ww


def applications(n_rows, seed):
    rng = np.random.default_rng(seed)
    age = rng.integers(21, 70, n_rows)
    income = np.round(rng.lognormal(10.4 + age / 100, 0.45), -2)
    return {
        "credit_score": np.round(rng.normal(640 + age, 60)),
        "annual_income": income,
        "loan_amount": np.round(income * rng.lognormal(-1.2, 0.4, n_rows), -2),
        "debt_ratio": np.round(rng.beta(3, 6, n_rows), 2),
        "age": age,
        "years_employed": np.round((age - 20) * rng.beta(2, 4, n_rows)),
    }


training = applications(20_000, seed=0)
score, income, loan, debt, _, employed = training.values()
risk = (680 - score) / 60 + 3 * debt + 3 * loan / income - np.log(income / 5e4) - employed / 15 - 3
defaulted = np.random.default_rng(1).random(len(risk)) < 1 / (1 + np.exp(-risk))
forest = ww.boost(pa.table(training), defaulted, loss="logistic", n_trees=40)
reference = ww.branch_counts(forest, pa.table(training))

yesterday = ww.branch_counts(forest, pa.table(applications(20_000, seed=2)))
print("Yesterday, drift above 0.05:", yesterday.compare(reference).exceeds(0.05))

rows = applications(20_000, seed=3)
rows["annual_income"] *= 0.7  # the planted fault: a feed now reports income after tax
today = ww.branch_counts(forest, pa.table(rows))
drift = today.compare(reference)
print("Today, drift above 0.05:", drift.exceeds(0.05))
for feature in drift.features:
    print(f"  {feature.name:16} effect {feature.effect:.3f}  {feature.verdict}")
split = drift.splits[0]
print(f"Tree {split.tree}, {split.condition}: {split.reference_share:.0%} -> {split.share:.0%}")
assert drift.features[0].name == "annual_income"

if len(sys.argv) > 1:
    today.report(sys.argv[1], reference)
