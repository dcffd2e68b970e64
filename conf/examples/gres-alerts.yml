# Prometheus's alert rules for the metrics of pam_gres.
groups:
  - name: pam_gres
    rules:
      - alert: GresNotEnforced
        expr: gres_logins_enforced == 0
        for: 5m
        annotations:
          summary: "Logins to {{ $labels.instance }} may reach any GPU; run gres check there"
      - alert: GresCheckFails
        expr: gres_check_errors > 0
        for: 5m
        annotations:
          summary: "gres check finds {{ $labels.code }} on {{ $labels.instance }}"
      - alert: GresStrays
        expr: gres_stray_processes > 0
        for: 15m
        annotations:
          summary: "A process uses a GRES of {{ $labels.instance }} without a grant; see gres status"
      - alert: GresDriverSilent
        expr: gres_driver_silent == 1
        for: 5m
        annotations:
          summary: "The GPU driver of {{ $labels.instance }} does not answer"
      - alert: GresEccErrors
        expr: increase(gres_gpu_ecc_errors_total[1h]) > 0
        annotations:
          summary: "GPU {{ $labels.index }} of {{ $labels.instance }} has new uncorrected ECC errors"
      - alert: GresOverShare
        expr: gres_share_used_bytes > gres_share_limit_bytes
        for: 15m
        annotations:
          summary: "{{ $labels.user }}'s {{ $labels.grant }} is over its share of GPU {{ $labels.index }} of {{ $labels.instance }}"
      - alert: GresShareNotCapped
        expr: gres_share_limit_bytes{way="watch"} and on (instance, index) gres_gpu_shares_kept_by{way=~"dmem|driver"}
        for: 5m
        annotations:
          summary: "The cap of {{ $labels.grant }} on {{ $labels.instance }} did not take; see journalctl -u gresd"
      - alert: GresSchedulerUnanswered
        expr: increase(gres_refused_logins_total{reason="scheduler"}[15m]) > 0
        for: 5m
        annotations:
          summary: "{{ $labels.instance }} refuses logins, and could not ask its scheduler"
      - alert: GresRefusesLogins
        expr: increase(gres_refused_logins_total{reason=~"gresd|configuration|confinement"}[15m]) > 0
        annotations:
          summary: "{{ $labels.instance }} refuses logins for a fault: {{ $labels.reason }}"
      - alert: GresMetricsStale
        expr: time() - node_textfile_mtime_seconds{file=~".*gres.prom"} > 600
        annotations:
          summary: "gres-metrics.timer has stopped on {{ $labels.instance }}"
