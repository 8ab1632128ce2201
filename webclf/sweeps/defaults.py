"""The sweep's defaults, apart from the code so that `--help` can show them without loading it."""

GRID = (0.01, 0.1, 1.0, 10.0, 100.0)
REPEATS = 3
TOL = 1e-3
MAX_TIME = 5.0
