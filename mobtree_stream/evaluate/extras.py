"""The libraries that only an evaluation needs."""

from importlib.util import find_spec

from mobtree_stream.errors import MobtreeError

_PACKAGES = {"sklearn": "scikit-learn", "matplotlib": "matplotlib"}


def require(*modules: str) -> None:
    """Fail before any long work if one of them is missing."""
    if missing := [_PACKAGES[module] for module in modules if find_spec(module) is None]:
        raise MobtreeError(
            f"This needs {' and '.join(missing)}; run `pip install {' '.join(missing)}`, "
            "or install mobtree with its `evaluate` extra."
        )
