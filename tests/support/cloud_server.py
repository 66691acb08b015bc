"""Runs a command beside Azurite or the mock of Google.

    python cloud_server.py az|gs -- COMMAND...

The provider's variables are set, and VOL_ZARR_TEST_URL names an empty bucket.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from azure_server import AzureServer
from google_server import GoogleServer
from s3_server import BUCKET

PREFIXES = ("AZURE_", "IDENTITY_", "MSI_", "GOOGLE_", "GCE_")


def foreign_variables():
    """Those that could lead a client to the developer's own account."""
    return [
        name
        for name in os.environ
        if name.startswith(PREFIXES) and name != "AZURE_TOKEN_CREDENTIALS"
    ]


@contextlib.contextmanager
def cloud_server(scheme):
    with (
        tempfile.TemporaryDirectory(prefix="vol-zarr-cloud-") as directory,
        {"az": AzureServer, "gs": lambda: GoogleServer(Path(directory))}[scheme]() as server,
    ):
        yield server


if __name__ == "__main__":
    scheme, _, *command = sys.argv[1:]
    for name in foreign_variables():
        del os.environ[name]
    with cloud_server(scheme) as server:
        variables = server.environment() | {"VOL_ZARR_TEST_URL": f"{scheme}://{BUCKET}"}
        status = subprocess.call(command, env=os.environ | variables)
    sys.exit(status if status >= 0 else 128 - status)
