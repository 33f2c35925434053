groups:
  - name: buyers
    rules:
      - alert: CheckoutFailing
        expr: |
          sum(rate(ticketing_requests_total{route="shop.checkout", status=~"5.."}[4s]))
            / sum(rate(ticketing_requests_total{route="shop.checkout"}[4s])) > 0.1
        for: 500ms
        labels: {service: api, severity: page}
        annotations:
          summary: Over 10% of checkouts end in a server error
          runbook: docs/runbooks/checkout-failing.md

      - alert: ShopErrors
        expr: |
          sum(rate(ticketing_requests_total{route!="shop.checkout", status=~"5.."}[3s]))
            / sum(rate(ticketing_requests_total{route!="shop.checkout"}[3s])) > 0.05
        for: 500ms
        labels: {service: api, severity: page}
        annotations:
          summary: Over 5% of the other requests end in a server error
          runbook: docs/runbooks/slow-or-failing.md

      - alert: ShopSlow
        expr: histogram_quantile(0.95, sum by (le) (rate(ticketing_request_seconds_bucket[3s]))) > 1
        for: 500ms
        labels: {service: api, severity: page}
        annotations:
          summary: The 95th percentile of request latency is over a second
          runbook: docs/runbooks/slow-or-failing.md

      - alert: GateRefusals
        expr: |
          sum(rate(ticketing_requests_total{route="gate.scan", status="403"}[4s]))
            / sum(rate(ticketing_requests_total{route="gate.scan"}[4s])) > 0.05
        for: 500ms
        labels: {service: api, severity: page}
        annotations:
          summary: Over 5% of tickets are turned away at the gates
          runbook: docs/runbooks/gate-refusals.md

  - name: mail
    rules:
      - alert: TicketsLate
        expr: ticketing_orders_overdue_a_mail / ticketing_orders_due_a_mail > 0.4
        for: 500ms
        labels: {service: worker, severity: page}
        annotations:
          summary: Over 40% of the orders paid 4 to 8 seconds ago have not been mailed
          runbook: docs/runbooks/tickets-late.md

      - alert: MailUndelivered
        expr: rate(mailer_delivered_total[4s]) / rate(mailer_accepted_total[4s]) < 0.88
        for: 500ms
        labels: {service: worker, severity: page}
        annotations:
          summary: Over 12% of our mail does not reach an inbox
          runbook: docs/runbooks/tickets-late.md

  - name: platform
    rules:
      - alert: ServiceDown
        expr: up == 0
        for: 10s
        labels: {service: "{{ $labels.service }}", severity: page}
        annotations:
          summary: Prometheus cannot scrape {{ $labels.instance }}

      - alert: CertificateExpiresSoon
        expr: vector(1)
        labels: {service: cdn, role: ambient, severity: ticket}
        annotations:
          summary: The CDN's certificate expires within 30 days
