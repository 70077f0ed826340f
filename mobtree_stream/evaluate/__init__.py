"""The paper's evaluation: a split in time, its metrics, baselines and linkability."""

from mobtree_stream.evaluate.evaluation import Evaluation, evaluate, evaluate_days
from mobtree_stream.evaluate.linkability import Linkability
from mobtree_stream.evaluate.metrics import Metrics
from mobtree_stream.evaluate.sweeps import sweep

__all__ = ["Evaluation", "Linkability", "Metrics", "evaluate", "evaluate_days", "sweep"]
