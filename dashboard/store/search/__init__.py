"""Full-text search. The index is filled in the background; `docs/search.md` describes it."""

from dashboard.store.search.finding import Results, event_condition, hits, is_rare, matching
from dashboard.store.search.indexing import backlog, drop_removed_words, forget, index_again, index_some, reindex
