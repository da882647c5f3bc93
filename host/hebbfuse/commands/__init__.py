"""One thin module a command: `configure(parser)` declares its options and `run(args)` does its job."""
