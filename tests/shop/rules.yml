groups:
  - name: shop
    rules:
      - alert: ShopLatencyHigh
        expr: rate(shop_seconds_sum[1s]) / rate(shop_seconds_count[1s]) > 0.2
        for: 200ms
        labels: {service: shop-api}
        annotations: {summary: Prices are slow}
      - alert: StockIdle
        expr: up{service="stock"} == 1
        labels: {service: stock}
      - alert: EdgeNoise
        expr: vector(1)
        labels: {service: edge, role: ambient}
