"""Explain a model of loan defaults: one applicant's score, and what matters over all of them.

The applications are synthetic. Pass a file name to save the plot instead of showing it.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pyarrow as pa
import shap

import warpwood as ww

rng, n_rows = np.random.default_rng(0), 20_000
age = rng.integers(21, 70, n_rows)
income = np.round(rng.lognormal(10.4 + age / 100, 0.45), -2)
loan = np.round(income * rng.lognormal(-1.2, 0.4, n_rows), -2)
score = np.round(rng.normal(640 + age, 60))
applications = pa.table({"credit_score": score, "income": income, "loan": loan, "age": age})
risk = (680 - score) / 60 + 4 * loan / income - np.log(income / 5e4) - 3
defaulted = rng.random(n_rows) < 1 / (1 + np.exp(-risk))
forest = ww.boost(applications, defaulted, loss="logistic", n_trees=40)

# Every application is in the background: none is sampled away.
explainer = ww.Explainer(forest, background=applications)
today = applications[:1_000]
explanation = explainer(today)

riskiest = int(ww.predict(forest, today).argmax())
print(f"What raised applicant {riskiest}'s log-odds from {explanation.base_values[riskiest]:.2f}:")
for reason in explanation[riskiest].reasons().to_pylist():
    print(f"  {reason['feature']:14}{reason['value']:>9}  {reason['contribution']:+.2f}")
print("Mean absolute value over today's applications:")
for name, size in explainer.importance(today).items():
    print(f"  {name:14}{size:.3f}")

shap.plots.beeswarm(explanation.to_shap(), show=False)
if len(sys.argv) > 1:
    plt.savefig(sys.argv[1], bbox_inches="tight")
else:
    plt.show()
