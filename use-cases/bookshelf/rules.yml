groups:
  - name: bookshelf-api
    rules:
      - alert: BookshelfLatencyHigh
        expr: |
          histogram_quantile(0.95, sum by (le) (rate(bookshelf_request_seconds_bucket[2s]))) > 0.2
        for: 500ms
        labels: {service: bookshelf-api, severity: page}
        annotations:
          summary: The 95th percentile of request latency is over 200 ms

      - alert: BookshelfErrorRateHigh
        expr: |
          sum(rate(bookshelf_requests_total{status=~"5.."}[2s]))
            / sum(rate(bookshelf_requests_total[2s])) > 0.05
        for: 500ms
        labels: {service: bookshelf-api, severity: page}
        annotations:
          summary: Over 5% of requests end in a server error

      - alert: BookshelfDown
        expr: up{service="bookshelf-api"} == 0
        for: 5s
        labels: {service: bookshelf-api, severity: page}
        annotations:
          summary: Prometheus cannot scrape bookshelf-api

      - alert: BookshelfWorkersSaturated
        expr: bookshelf_requests_in_flight >= 14
        for: 1s
        labels: {service: bookshelf-api, severity: page}
        annotations:
          summary: Nearly every request thread is busy

      - alert: BookshelfDescriptorsHigh
        expr: |
          process_open_fds{service="bookshelf-api"} / process_max_fds{service="bookshelf-api"} > 0.7
        for: 250ms
        labels: {service: bookshelf-api, severity: page}
        annotations:
          summary: The worker holds over 70% of the file descriptors that it may open

  - name: book-metadata
    rules:
      - alert: MetadataTrafficStalled
        expr: |
          sum(rate(metadata_operations_total{operation="publish"}[3s])) == 0
            and sum(rate(bookshelf_reviews_accepted_total[3s])) > 0
        for: 1500ms
        labels: {service: book-metadata, severity: page}
        annotations:
          summary: Readers are writing reviews, and none reaches book-metadata

      - alert: MetadataErrorRateHigh
        expr: |
          sum(rate(metadata_operations_total{outcome="error"}[2s]))
            / sum(rate(metadata_operations_total[2s])) > 0.1
        for: 500ms
        labels: {service: book-metadata, severity: page}
        annotations:
          summary: Over 10% of book-metadata's operations fail

  - name: edge
    rules:
      - alert: EdgeClientRequestJitter
        expr: vector(time()) % 120 < 60
        labels: {service: edge, role: ambient, severity: info}
        annotations:
          summary: Clients at the edge report jitter
