groups:
  - name: notes
    rules:
      - alert: NotesSlow
        expr: rate(edge_journey_seconds_sum[1s]) / rate(edge_journey_seconds_count[1s]) > 0.3
        labels: {service: notes}
