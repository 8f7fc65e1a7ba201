"""Find the communities in a table of payments, sum up each, and draw one.

This needs pandas, NetworkX and Matplotlib. It writes community.png in the current folder.
"""

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import warpwood as ww

N_TOWNS, ACCOUNTS_PER_TOWN, N_PAYMENTS = 8, 40, 2_000


def made_up_payments() -> pd.DataFrame:
    """Nine payments in ten stay within a town, and a few accounts receive most of them."""
    random = np.random.default_rng(0)
    home = random.integers(N_TOWNS, size=N_PAYMENTS)
    town = np.where(random.random(N_PAYMENTS) < 0.9, home, random.permutation(home))
    payer = home * ACCOUNTS_PER_TOWN + random.integers(ACCOUNTS_PER_TOWN, size=N_PAYMENTS)
    payee = town * ACCOUNTS_PER_TOWN + ACCOUNTS_PER_TOWN * random.random(N_PAYMENTS) ** 3
    payments = pd.DataFrame(
        {
            "payer": [f"A{account:03}" for account in payer],
            "payee": [f"A{int(account):03}" for account in payee],
            "amount": random.lognormal(4, 0.5, N_PAYMENTS).round(2),
        }
    )
    return payments[payments.payer != payments.payee]


def draw(community: ww.Graph, path: str) -> None:
    """An account's area grows with the money that it receives."""
    G, received = community.to_networkx(), community.degrees("in", weighted=True)
    figure = Figure(figsize=(8, 8), layout="tight")
    nx.draw(
        G,
        nx.spring_layout(G, weight=None, seed=0),
        ax=figure.subplots(),
        labels={account: account for account, _ in received.top(5)},
        node_size=40 + 1500 * received.scores / received.scores.max(),
        node_color="skyblue",
        edge_color="silver",
    )
    figure.savefig(path)


def main() -> None:
    payments = made_up_payments()
    graph = ww.Graph.from_frame(payments, "payer", "payee", "amount")  # repeats add up
    communities = ww.leiden(graph)
    print(communities)

    group = communities.to_pandas()
    payments["community"] = payments.payer.map(group)
    payments["inside"] = payments.amount * (payments.payee.map(group) == payments.community)
    totals = payments.groupby("community")[["amount", "inside"]].sum()
    totals["share inside"] = totals.inside / totals.amount
    print(totals.round(2))

    closest = int(totals["share inside"].idxmax())
    draw(graph.subgraph(communities.members(closest)), "community.png")
    print(f"Drew community {closest}, which keeps the most to itself, in community.png")


if __name__ == "__main__":
    main()
