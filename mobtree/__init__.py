"""mobtree in a notebook: check-ins in; days, trees, releases and audits out.

Check-ins are a pandas or Polars data frame, a path, or a list of paths. Settings are keywords, named as the
flags but with underscores.

>>> import mobtree
>>> checkins = mobtree.simulate(users=300, days=14)
>>> result = mobtree.run(checkins, k=10, audit_every_days=0)
>>> result.summary["events"]["received"] == len(checkins)
True
>>> mobtree.releases_frame(result.releases).select("label", "time", "place", "share").columns
['label', 'time', 'place', 'share']

The trees follow scikit-learn, and can be saved:

>>> days = mobtree.encode(checkins)
>>> tree = mobtree.tree(max_leaves=8).fit(days[days.warm])
>>> len(set(tree.predict(days)))
8
>>> bool((mobtree.load_tree(tree.to_bytes()).predict(days) == tree.predict(days)).all())
True
"""

from mobtree.frames import NamedDays, audits_frame, releases_frame
from mobtree.verbs import audit, encode, evaluate, run, simulate, tree
from mobtree_stream.errors import InputError, MobtreeError
from mobtree_stream.tree import load_tree

__all__ = [
    "InputError",
    "MobtreeError",
    "NamedDays",
    "audit",
    "audits_frame",
    "encode",
    "evaluate",
    "load_tree",
    "releases_frame",
    "run",
    "simulate",
    "tree",
]
