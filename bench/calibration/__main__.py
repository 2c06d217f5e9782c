"""Prints the calibration table: python -m bench.calibration [SCALE [WORDS]]

SCALE multiplies the number of runs. WORDS keeps the studies whose names hold them.
"""

import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from bench.calibration.plan import PLAN, row

scale = float(sys.argv[1]) if sys.argv[1:] else 1
names = [name for name in PLAN if " ".join(sys.argv[2:]) in name]
# The workers already fill the cores.
os.environ |= {"OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}
print("| Simulated experiment | Runs | Share of runs |\n| --- | --- | --- |")
with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
    for line in pool.map(partial(row, scale), names):
        print(line, flush=True)
