global: {scrape_interval: 15s, evaluation_interval: 15s}
rule_files: [rules.yaml]
scrape_configs:
  - job_name: ringonce
    static_configs: [{targets: ["ringonce:8081"]}]
