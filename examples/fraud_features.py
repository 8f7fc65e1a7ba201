"""From a table of payments to a served, explained fraud score.

The payments are synthetic: now and then a shop's terminal is taken over for ten days. Nothing in a
payment itself shows that, but the shop's recent past does.
"""

import numpy as np
import pyarrow as pa

import warpwood as ww

rng, n = np.random.default_rng(0), 30_000
day = np.sort(rng.random(n)) * 90
shop = rng.integers(150, size=n)
taken_over_on = rng.uniform(0, 250, 150)[shop]
fraud = rng.random(n) < np.where((taken_over_on < day) & (day < taken_over_on + 10), 0.7, 0.003)
payments = pa.table(
    {
        "card": rng.integers(2_000, size=n),
        "shop": shop,
        "time": np.datetime64("2030-01-01") + (day * 86_400).astype("timedelta64[s]"),
        "amount": rng.lognormal(3, 1, n).round(2),
        "fraud": fraud,
    }
)

# One definition, for training and for serving. Fraud is reported a day after it happens.
columns = ("card", "shop", "time")
wanted = {
    "values": ["amount", "fraud"],
    "delays": {"fraud": "1d"},
    "windows": ["1d", "7d"],
    "stats": ["count", "distinct", "mean", "since"],
    "bipartite": True,
}
features = ww.event_features(payments, *columns, **wanted)

# Train on the past, and test on what came after it.
past = day < 60
forest = ww.boost(features[past], fraud[past], loss="logistic", n_trees=20)
flagged = ww.predict(forest, features[~past]) > 0.3
print(f"Fraud among the later payments: {fraud[~past].mean():.1%}")
print(f"Fraud among those flagged: {fraud[~past][flagged].mean():.1%}")

# Serve: the stream starts from history, and each request is scored before it is added.
stream, predictor = ww.EventStream(*columns, **wanted), ww.Predictor(forest)
stream.add(payments[:-200])
scored = []
for payment in payments[-200:].to_pylist():
    label = payment.pop("fraud")
    row = stream.features(payment)
    scored.append((predictor(row.to_dict()).item(), payment, row))
    stream.add(payment)
    stream.reveal(payment | {"fraud": label})  # whenever it arrives; it counts from a day on

score, payment, row = max(scored, key=lambda each: each[0])
print(f"Card {payment['card']} at shop {payment['shop']} scores {score:.2f}, because of:")
for reason in ww.shap_values(forest, row).reasons(k=3).to_pylist():
    print(f"  {reason['feature']} = {reason['value']}  ({reason['contribution']:+.2f})")
