"""Time and memory, beside the peers that are installed."""
