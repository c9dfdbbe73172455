"""What other programs ask: health probes and metrics."""
