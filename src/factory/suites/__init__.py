"""Per-test results: reading a runner's report, comparing two, and asking a runner for one."""
