# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 5s
tests:
  - name: a status is stale after 10 s, until it catches up
    interval: 5s
    input_series:
      - series: kubedrill_stale_status_seconds{kind="Deployment",namespace="demo",name="web"}
        values: 0 5 10 15 0
    alert_rule_test:
      - { eval_time: 10s, alertname: KubedrillStaleStatus, exp_alerts: [] }
      - eval_time: 15s
        alertname: KubedrillStaleStatus
        exp_alerts:
          - exp_labels: { severity: critical, kind: Deployment, namespace: demo, name: web }
            exp_annotations: { summary: "The status of Deployment demo/web is out of date." }
      - { eval_time: 20s, alertname: KubedrillStaleStatus, exp_alerts: [] }
  - name: slow and stuck controllers lag, quick and idle ones do not
    interval: 5s
    input_series:
      - series: kubedrill_reconcile_lag_seconds_bucket{controller="slow",le="5"}
        values: 0x20
      - series: kubedrill_reconcile_lag_seconds_bucket{controller="slow",le="15"}
        values: 0+1x20
      - series: kubedrill_reconcile_lag_seconds_bucket{controller="slow",le="+Inf"}
        values: 0+1x20
      - series: kubedrill_reconcile_lag_seconds_bucket{controller="quick",le="5"}
        values: 0+1x20
      - series: kubedrill_reconcile_lag_seconds_bucket{controller="quick",le="+Inf"}
        values: 0+1x20
      - series: kubedrill_reconcile_lag_seconds_bucket{controller="idle",le="5"}
        values: 0x20
      - series: kubedrill_reconcile_lag_seconds_bucket{controller="idle",le="+Inf"}
        values: 0x20
      - series: kubedrill_reconcile_backlog_seconds{controller="stuck"}
        values: 0+5x20
    alert_rule_test:
      - { eval_time: 25s, alertname: KubedrillReconcileLag, exp_alerts: [] }
      - eval_time: 1m
        alertname: KubedrillReconcileLag
        exp_alerts:
          - exp_labels: { severity: warning, controller: slow }
            exp_annotations: { summary: "The slow controller is more than 5 s behind." }
          - exp_labels: { severity: warning, controller: stuck }
            exp_annotations: { summary: "The stuck controller is more than 5 s behind." }
  - name: a failover is no lack of a leader
    interval: 5s
    input_series:
      - series: kubedrill_has_leader{name="scheduler"}
        values: 1 1 1 0 0 0 0 0 1 1
      - series: kubedrill_has_leader{name="controllers"}
        values: 1 0x6 1
    alert_rule_test:
      - eval_time: 35s
        alertname: KubedrillNoLeader
        exp_alerts:
          - exp_labels: { severity: critical, name: controllers }
            exp_annotations: { summary: "No replica of controllers leads." }
      - { eval_time: 40s, alertname: KubedrillNoLeader, exp_alerts: [] }
  - name: a quick restart is not a component down
    interval: 5s
    input_series:
      - series: kubedrill_component_up{name="proxy"}
        values: 1 1 1 0 0 1
      - series: kubedrill_component_up{name="nats"}
        values: 1 0x4
    alert_rule_test:
      - eval_time: 20s
        alertname: KubedrillComponentDown
        exp_alerts:
          - exp_labels: { severity: warning, name: nats }
            exp_annotations: { summary: "nats is dead or frozen." }
  - name: a cut page is reported
    interval: 5s
    input_series:
      - series: kubedrill_metrics_omitted_objects{kind="Pod"}
        values: 0 12
    alert_rule_test:
      - { eval_time: 0s, alertname: KubedrillMetricsCut, exp_alerts: [] }
      - eval_time: 5s
        alertname: KubedrillMetricsCut
        exp_alerts:
          - exp_labels: { severity: info }
            exp_annotations:
              { summary: "The cluster has too many series for its pages, so sums over them are too low." }
  - name: a node is down if it is marked so, or is silent with nobody to mark it
    interval: 5s
    input_series:
      - series: kube_node_status_condition{node="marked",condition="Ready",status="true"}
        values: 1 0x10
      - series: kube_node_status_condition{node="silent",condition="Ready",status="true"}
        values: 1x11
      - series: kubedrill_node_heartbeat_age_seconds{node="silent"}
        values: 50+5x11
      - series: kube_node_status_condition{node="well",condition="Ready",status="true"}
        values: 1x11
      - series: kubedrill_node_heartbeat_age_seconds{node="well"}
        values: 9x11
    alert_rule_test:
      - { eval_time: 10s, alertname: KubedrillNodeDown, exp_alerts: [] }
      - eval_time: 15s
        alertname: KubedrillNodeDown
        exp_alerts:
          - exp_labels: { severity: critical, node: marked }
            exp_annotations: { summary: "Node marked is not ready, or is silent." }
          - exp_labels: { severity: critical, node: silent }
            exp_annotations: { summary: "Node silent is not ready, or is silent." }
  - name: a crash loop shows between back-offs too, but not for one restart or a deleted pod
    interval: 5s
    input_series:
      - series: kube_pod_container_status_waiting_reason{namespace="demo",pod="waits",container="app",reason="CrashLoopBackOff"}
        values: 1 stale
      - series: kube_pod_container_status_waiting_reason{namespace="demo",pod="deleted",container="app",reason="CrashLoopBackOff"}
        values: 1 stale
      - series: kube_pod_info{namespace="demo",pod="deleted"}
        values: 1 stale
      - series: kube_pod_container_status_restarts_total{namespace="demo",pod="quick",container="app"}
        values: 0+1x6 6x40
      - series: kube_pod_container_status_restarts_total{namespace="demo",pod="once",container="app"}
        values: 0 1x46
      - series: kube_pod_info{namespace="demo",pod="waits"}
        values: 1x47
      - series: kube_pod_info{namespace="demo",pod="quick"}
        values: 1x47
      - series: kube_pod_info{namespace="demo",pod="once"}
        values: 1x47
    alert_rule_test:
      - eval_time: 30s
        alertname: KubedrillPodCrashLooping
        exp_alerts:
          - exp_labels: { severity: warning, namespace: demo, pod: waits, container: app }
            exp_annotations: { summary: "Container app of demo/waits keeps restarting." }
          - exp_labels: { severity: warning, namespace: demo, pod: quick, container: app }
            exp_annotations: { summary: "Container app of demo/quick keeps restarting." }
      - { eval_time: 3m, alertname: KubedrillPodCrashLooping, exp_alerts: [] }
  - name: an autoscaler is at its maximum only if it has a range
    interval: 5s
    input_series:
      - series: kube_horizontalpodautoscaler_status_current_replicas{namespace="demo",horizontalpodautoscaler="web"}
        values: 4 5x13 4
      - series: kube_horizontalpodautoscaler_spec_min_replicas{namespace="demo",horizontalpodautoscaler="web"}
        values: 1x15
      - series: kube_horizontalpodautoscaler_spec_max_replicas{namespace="demo",horizontalpodautoscaler="web"}
        values: 5x15
      - series: kube_horizontalpodautoscaler_status_current_replicas{namespace="demo",horizontalpodautoscaler="fixed"}
        values: 5x15
      - series: kube_horizontalpodautoscaler_spec_min_replicas{namespace="demo",horizontalpodautoscaler="fixed"}
        values: 5x15
      - series: kube_horizontalpodautoscaler_spec_max_replicas{namespace="demo",horizontalpodautoscaler="fixed"}
        values: 5x15
    alert_rule_test:
      - { eval_time: 1m, alertname: KubedrillHpaAtMaximum, exp_alerts: [] }
      - eval_time: 65s
        alertname: KubedrillHpaAtMaximum
        exp_alerts:
          - exp_labels: { severity: warning, namespace: demo, horizontalpodautoscaler: web }
            exp_annotations: { summary: "Autoscaler demo/web can add no more pods." }
      - { eval_time: 75s, alertname: KubedrillHpaAtMaximum, exp_alerts: [] }
