# For docker-compose.yml. Elsewhere, change the token's file and the targets, and keep the job's name.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  - job_name: mobtree
    authorization:
      credentials_file: /keys/token
    static_configs:
      - targets: ["worker:8080"]
