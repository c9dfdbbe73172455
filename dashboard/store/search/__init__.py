"""Full-text search. The index is filled in the background; `docs/search.md` describes it."""

from dashboard.store.search.finding import Results, hits, matching
from dashboard.store.search.indexing import backlog, forget, index_some

__all__ = ["Results", "backlog", "forget", "hits", "index_some", "matching"]
