"""Measures the latency of a live node and its stages against baseline (peer) implementations."""
