from s3_fixtures import *  # noqa: F403
