from prometheus_client import Counter, Gauge, Histogram

BUCKETS = (0.01, 0.05, 0.1, 0.2, 0.5, 1, 2.5, 10)

REQUESTS = Counter("bookshelf_requests", "Requests answered", ["route", "status"])
LATENCY = Histogram("bookshelf_request_seconds", "Time to answer", ["route"], buckets=BUCKETS)
IN_FLIGHT = Gauge("bookshelf_requests_in_flight", "Busy threads", multiprocess_mode="livesum")
CACHE = Counter("bookshelf_cache_events", "Hits, misses and evictions", ["event"])
UPSTREAM = Counter("bookshelf_upstream_calls", "Calls to book-metadata", ["path"])
REVIEWS_ACCEPTED = Counter("bookshelf_reviews_accepted", "Reviews stored")
REVIEWS_PUBLISHED = Counter("bookshelf_reviews_published", "Reviews that got their receipt")
