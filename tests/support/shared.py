"""Other people's data, which lives beside the checkout and not in it."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"

# In CI a missing folder must fail the tests, not skip them.
needs_shared = pytest.mark.skipif(
    not SHARED.is_dir() and not os.environ.get("STREAMHOOKS_REQUIRE_SHARED"),
    reason="needs the recordings and patterns in ../shared",
)


def needs_program(name):
    missing = not shutil.which(name) and not os.environ.get("STREAMHOOKS_REQUIRE_SHARED")
    return pytest.mark.skipif(missing, reason=f"needs {name}")


needs_ast_grep = pytest.mark.skipif(
    not find_spec("ast_grep_py") and not os.environ.get("STREAMHOOKS_REQUIRE_SHARED"),
    reason="needs the ast extra",
)
