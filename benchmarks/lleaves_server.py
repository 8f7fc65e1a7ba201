"""lleaves, in a process of its own, since it needs an older llvmlite than Numba does.

It compiles the model, and then predicts into a shared file once for each line that it reads.
"""

import sys

import lleaves
import numpy as np

model_path, rows_path, answers_path, n_threads = sys.argv[1:]
model, rows = lleaves.Model(model_path), np.load(rows_path)
answers = np.load(answers_path, mmap_mode="r+")
model.compile()
print("ready", flush=True)
for _ in sys.stdin:
    answers[:] = model.predict(rows, n_jobs=int(n_threads))[-len(answers) :]
    print("done", flush=True)
