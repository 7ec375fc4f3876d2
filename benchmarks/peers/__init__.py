"""The parts of the benchmarks: a module for each stage and its peer, and the harness that times them."""
