"""The simulator's HTTP side: routes, paging, streams and injected faults."""
