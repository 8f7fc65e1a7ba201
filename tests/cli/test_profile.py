import re

from tests.integrations.networkx.parity import needs_entry_point
from warpwood.cli.app import main

SCRIPT = """
import sys, time
import networkx as nx
import neighbour

if __name__ == "__main__":
    G = nx.path_graph(neighbour.N_NODES)
    nx.pagerank(G), nx.degree_centrality(G)
    time.sleep(0.2)
    print(sys.argv[1:])
    sys.exit(7)
"""


@needs_entry_point
def test_a_script_runs_as_under_python_and_its_time_is_accounted_for(tmp_path, capfd):
    (tmp_path / "neighbour.py").write_text("N_NODES = 30")
    (tmp_path / "script.py").write_text(SCRIPT)
    assert main(["profile", str(tmp_path / "script.py"), "--help", "two words"]) == 7
    printed, table = capfd.readouterr()
    assert printed == "['--help', 'two words']\n"
    assert re.search(r"^pagerank +1 +1 +0 ", table, re.MULTILINE)
    assert re.search(r"^degree_centrality +1 +0 +1 .*lacks", table, re.MULTILINE)
    assert float(re.search(r"^\(outside.*\) +(\S+)$", table, re.MULTILINE)[1]) >= 0.2


def test_a_missing_script_is_named(tmp_path, capfd):
    assert main(["profile", str(tmp_path / "absent.py")]) == 2
    assert "absent.py" in capfd.readouterr().err
