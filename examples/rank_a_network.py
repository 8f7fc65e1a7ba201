"""Read a spreadsheet's export of who passes work to whom, rank the teams, and trace a route."""

import tempfile
from pathlib import Path

import warpwood as ww

# As a spreadsheet in Europe saves it: a title, semicolons, decimal commas and Windows-1252.
EXPORT = """Hours handed over, by team;;;
From;To;Weight;Channel
Support;Billing;12,5;ticket
Support;Platform;30;ticket
Support;Platform;4,25;chat
Billing;Platform;6;ticket
Sales;Support;18;mail
Sales;Légal;3,5;mail
Platform;Security;9;ticket
Security;Platform;2;chat
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "handovers.csv")
        path.write_text(EXPORT, encoding="cp1252")
        graph = ww.read_graph(path)
    print(graph)

    print("Where work ends up:")
    for team, score in ww.pagerank(graph).top(3):
        print(f"  {team:<10}{score:.3f}")

    from_billing = ww.pagerank(graph, personalization={"Billing": 1}).to_dict()
    print("Never gets Billing's work:", [team for team, s in from_billing.items() if s == 0])

    search = ww.bfs(graph, "Sales")
    print("Shortest route:", " -> ".join(search.path_to("Security")))


if __name__ == "__main__":
    main()
