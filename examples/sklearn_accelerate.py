"""Fit scikit-learn's HistGradientBoosting on warpwood's histograms, and compare the models."""

import numpy as np
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split

from warpwood.integrations.sklearn import accelerate

X, y = make_classification(10_000, 16, n_informative=8, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

with accelerate() as run:
    model = HistGradientBoostingClassifier(max_iter=20, random_state=0).fit(X_train, y_train)
print(f"Fitted on the {run.engine} engine; held-out accuracy {model.score(X_test, y_test):.3f}")

plain = HistGradientBoostingClassifier(max_iter=20, random_state=0).fit(X_train, y_train)
gap = np.abs(model.predict_proba(X_test) - plain.predict_proba(X_test)).max()
print(f"Largest difference from scikit-learn's own probabilities: {gap:.1e}")
