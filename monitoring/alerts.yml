# Prometheus alert rules. They expect the scrape job to be named slurm-statusd.
groups:
  - name: slurm-statusd
    rules:
      - alert: SlurmStatusDown
        expr: up{job="slurm-statusd"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "slurm-statusd on {{ $labels.instance }} cannot be scraped"

      - alert: SlurmStatusControllerUnreachable
        expr: slurm_status_source_up{source="slurmctld"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach slurmctld, and serves stale states"

      - alert: SlurmStatusAccountingUnreachable
        expr: slurm_status_source_up{source="slurmdbd"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach slurmdbd, so purged jobs go unanswered"

      # An idle proxy reads the queue rarely, but always within MinJobAge.
      - alert: SlurmStatusDataTooOld
        expr: slurm_status_data_age_seconds > clamp_min(slurm_status_min_job_age_seconds > 0, 60)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has not read the queue within MinJobAge"

      # Steady demand gets at most 72% of the budget; the rest is kept for bursts.
      - alert: SlurmStatusBudgetExhausted
        expr: rate(slurm_status_controller_cpu_seconds_total[10m]) / slurm_status_budget_ratio > 0.65
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} is at the limit of its budget, so answers are older than the TTL"

      - alert: SlurmStatusRefusingRequests
        expr: rate(slurm_status_refusals_total{reason=~"limit|unavailable"}[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} turns requests away: {{ $labels.reason }}"

      - alert: SlurmStatusSlowLookups
        expr: |
          histogram_quantile(0.99,
            rate(slurm_status_request_duration_seconds_bucket{method="GetJobs"}[5m])) > 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One lookup in a hundred on {{ $labels.instance }} takes over 2 s"

      - alert: SlurmStatusOutOfConnections
        expr: rate(slurm_status_http_evictions_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} closes HTTPS connections to stay within its limits"
