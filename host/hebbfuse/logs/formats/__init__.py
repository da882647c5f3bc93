"""One module a format. Each has `read(path, options) -> Log`, and is imported only when it is needed."""
