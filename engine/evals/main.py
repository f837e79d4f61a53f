"""The process of an eval's background runner."""

from flowdeck.engine.evals.matrix import run_matrix
from flowdeck.engine.runner.main import main

if __name__ == "__main__":
    main(run_matrix)
