"""These tests need the "slam" extra: without it a user's run leaves them out, and CI fails."""

import os
from importlib.util import find_spec

if not os.environ.get("CI") and not all(map(find_spec, ("av", "cv2", "gtsam"))):
    collect_ignore_glob = ["test_*.py"]
