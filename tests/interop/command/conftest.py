from pathlib import Path

import pytest
from harness import run


@pytest.fixture(scope="session")
def faults(tmp_path_factory):
    """Gives the variables that make a run go wrong at one of its changes to files."""
    library = tmp_path_factory.mktemp("faults") / "faults.so"
    source = Path(__file__).with_name("write_faults.c")
    run("cc", "-shared", "-fPIC", "-D_GNU_SOURCE", source, "-o", library)
    return lambda mode="", at=0, **more: {
        "LD_PRELOAD": str(library),
        **({"FAULT": mode, "FAULT_AT": str(at)} if mode else {}),
        **{name: str(value) for name, value in more.items()},
    }
