"""Cut the object that photos share out of each of them."""

import lazy_loader

# This file runs for --help too, so each name that __init__.pyi lists is imported on first use.
_load_attribute, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib.metadata import version

        return version(__name__)
    return _load_attribute(name)
