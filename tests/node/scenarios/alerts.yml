# For promtool test rules: each alert fires for a bad node, and none for a good one.
rule_files: [../../../conf/examples/gres-alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'gres_logins_enforced{instance="good"}', values: 1x20}
      - {series: 'gres_logins_enforced{instance="bad"}', values: 0x20}
      - {series: 'gres_check_errors{instance="good",code="gresd"}', values: 0x20}
      - {series: 'gres_check_errors{instance="bad",code="gresd"}', values: 1x20}
      - {series: 'gres_stray_processes{instance="good"}', values: 0x20}
      - {series: 'gres_stray_processes{instance="bad"}', values: 2x20}
      - {series: 'gres_driver_silent{instance="good"}', values: 0x20}
      - {series: 'gres_driver_silent{instance="bad"}', values: 1x20}
      - {series: 'gres_refused_logins_total{instance="good",reason="no_grant"}', values: 0+1x20}
      - {series: 'gres_refused_logins_total{instance="good",reason="gresd"}', values: 0x20}
      - {series: 'gres_refused_logins_total{instance="bad",reason="scheduler"}', values: 0+1x20}
      - {series: 'gres_refused_logins_total{instance="bad",reason="gresd"}', values: 0+1x20}
      - {series: 'gres_gpu_shares_kept_by{instance="good",index="0",way="watch"}', values: 1x20}
      - {series: 'gres_gpu_shares_kept_by{instance="bad",index="0",way="dmem"}', values: 1x20}
      - {series: 'gres_share_limit_bytes{instance="good",index="0",way="watch"}', values: 9x20}
      - {series: 'gres_share_limit_bytes{instance="bad",index="0",way="watch"}', values: 9x20}
      - {series: 'gres_share_used_bytes{instance="good",index="0",way="watch"}', values: 9x20}
      - {series: 'gres_share_used_bytes{instance="bad",index="0",way="watch"}', values: 10x20}
      - {series: 'node_textfile_mtime_seconds{instance="good",file="gres.prom"}', values: 0+60x20}
      - {series: 'node_textfile_mtime_seconds{instance="bad",file="gres.prom"}', values: 0x20}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{instance="bad"}', value: 9}]
