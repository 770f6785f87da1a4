# Each variant's figures over all replicas. Shadowed requests count only as disagreement.
groups:
  - name: variants
    rules:
      - record: variant:afmgraph_requests:rate5m
        expr: sum by (variant, status) (rate(afmgraph_requests_total{role!="shadow"}[5m]))
      - record: variant:afmgraph_request_seconds:p99_5m
        expr: >
          histogram_quantile(0.99,
            sum by (variant, le) (rate(afmgraph_request_seconds_bucket{role!="shadow"}[5m])))
      - record: variant:afmgraph_disagreements:ratio1h
        expr: >
          sum by (variant) (rate(afmgraph_disagreements_total[1h]))
          / sum by (variant) (rate(afmgraph_requests_total{role="shadow", status="ok"}[1h]))
