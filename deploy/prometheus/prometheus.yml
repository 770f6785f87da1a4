global:
  scrape_interval: 15s

rule_files: [variants.yml]

scrape_configs:
  - job_name: afmgraph
    static_configs:
      # The second is down unless the gpu profile runs.
      - targets: ["afmgraph:8002", "afmgraph-gpu:8002"]
