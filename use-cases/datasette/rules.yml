# Datasette exports no metrics, so both alerts read what users saw.
groups:
  - name: "trees"
    rules:
      - alert: ErrorRateHigh
        expr: |
          sum(rate(edge_journeys_total{result="error"}[2s]))
            / sum(rate(edge_journeys_total[2s])) > 0.05
        for: 1s
        labels: {service: "trees"}
        annotations: {summary: Over 5% of users get an error or a wrong answer}
      - alert: LatencyHigh
        # Keep the threshold at slo_seconds in stack.toml.
        expr: histogram_quantile(0.95, sum by (le) (rate(edge_journey_seconds_bucket[2s]))) > 0.75
        for: 1s
        labels: {service: "trees"}
        annotations: {summary: Over 5% of users wait for more than 750 ms}
