"""The page of `monitor --web` and `replay --web`."""
