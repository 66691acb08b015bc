from pathlib import Path

if (Path(__file__).parent / "s3_fixtures.py").exists():
    from s3_fixtures import *  # noqa: F403
