apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
spec:
  groups:
    - name: ledger
      rules:
        - record: job:answers:rate
          expr: sum by (code) (rate(answers_total{job="ledger-api", env="production"}[1s]))
        - alert: LedgerErrors
          expr: sum(job:answers:rate{code="500"}) / sum(job:answers:rate) > 0.1
          for: 200ms
        - alert: KubeletMissing
          expr: absent(up{job="kubelet"})
