"""Making and loading a tree of either kind."""

from mobtree_stream.packing import unpack
from mobtree_stream.settings import Settings
from mobtree_stream.tree.adaptive import AdaptiveTree
from mobtree_stream.tree.base import SavedTree, Tree
from mobtree_stream.tree.fixed import FixedTree


def new_tree(settings: Settings | None = None, *, first_id: int = 0) -> Tree:
    """A tree of the kind that `settings.tree` names, with one leaf until it learns."""
    settings = settings or Settings()
    return FixedTree(settings, first_id) if settings.tree == "fixed" else AdaptiveTree(settings, first_id)


def load_tree(data: bytes) -> Tree:
    """The tree that `to_bytes` saved."""
    saved = unpack(data, SavedTree)
    tree = new_tree(saved.settings)
    tree.last_date = saved.last_date
    tree._unpack_state(saved.state)
    return tree
