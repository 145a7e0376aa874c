# promtool test rules monitoring/alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: a healthy, idle proxy raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="slurm-statusd", instance="a"}', values: 1x60}
      - {series: 'slurm_status_source_up{instance="a", source="slurmctld"}', values: 1x60}
      - {series: 'slurm_status_data_age_seconds{instance="a"}', values: 150x60}
      - {series: 'slurm_status_min_job_age_seconds{instance="a"}', values: 300x60}
      - {series: 'slurm_status_data_age_seconds{instance="never-purges"}', values: 900x60}
      - {series: 'slurm_status_min_job_age_seconds{instance="never-purges"}', values: 0x60}
      - {series: 'slurm_status_budget_ratio{instance="a"}', values: 0.05x60}
      - {series: 'slurm_status_controller_cpu_seconds_total{instance="a"}', values: 0+1x60}
      - {series: 'slurm_status_refusals_total{instance="a", reason="unauthenticated"}', values: 0+600x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 55m, exp_samples: []}

  - name: every fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="slurm-statusd", instance="a"}', values: 0x60}
      - {series: 'slurm_status_source_up{instance="a", source="slurmctld"}', values: 0x60}
      - {series: 'slurm_status_source_up{instance="a", source="slurmdbd"}', values: 0x60}
      - {series: 'slurm_status_data_age_seconds{instance="a"}', values: 0+60x60}
      - {series: 'slurm_status_min_job_age_seconds{instance="a"}', values: 300x60}
      - {series: 'slurm_status_budget_ratio{instance="a"}', values: 0.05x60}
      - {series: 'slurm_status_controller_cpu_seconds_total{instance="a"}', values: 0+2.16x60}
      - {series: 'slurm_status_refusals_total{instance="a", reason="limit"}', values: 0+600x60}
      - {series: 'slurm_status_http_evictions_total{instance="a"}', values: 0+5x60}
      - {series: 'slurm_status_request_duration_seconds_bucket{instance="a", method="GetJobs", le="2.097152"}', values: 0+50x60}
      - {series: 'slurm_status_request_duration_seconds_bucket{instance="a", method="GetJobs", le="+Inf"}', values: 0+60x60}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 55m
        exp_samples: [{labels: "{}", value: 8}]
