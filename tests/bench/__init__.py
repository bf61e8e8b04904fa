"""The benchmarks behind `make bench`. docs/benchmarks.md gives their method and results."""
