"""pgmpy: a loop of d-connection queries, whose searches are too short to gain from anything."""

import random

from pgmpy.base import DAG


def run(scale):
    draw, n_variables = random.Random(0), round(400 * scale)
    names = [f"x{number}" for number in range(n_variables)]
    dag = DAG(
        [
            (parent, names[child])
            for child in range(2, n_variables)
            for parent in draw.sample(names[:child], 2)
        ]
    )
    queries = [draw.sample(names, 5) for _ in range(round(2000 * scale))]
    return repr([dag.is_dconnected(start, end, observed) for start, end, *observed in queries])
