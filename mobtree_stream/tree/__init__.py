"""The trees that group days into routines: the paper's `fixed` one and the `adaptive` default."""

from mobtree_stream.tree.adaptive import AdaptiveTree
from mobtree_stream.tree.base import Tree
from mobtree_stream.tree.fixed import FixedTree
from mobtree_stream.tree.frozen import FrozenTree
from mobtree_stream.tree.kinds import load_tree, new_tree

__all__ = ["AdaptiveTree", "FixedTree", "FrozenTree", "Tree", "load_tree", "new_tree"]
