import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("cocut", derandomize=True, deadline=None, database=None)
settings.load_profile("cocut")


@pytest.fixture(scope="session", autouse=True)
def private_store(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COCUT_CACHE", str(tmp_path_factory.mktemp("store")))
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of labelled research photos, which is not part of the project."""
    if not os.environ.get("COCUT_DATA"):
        pytest.skip("COCUT_DATA is not set")
    return Path(os.environ["COCUT_DATA"])
