# A rehearsal lasts minutes, so these fire far sooner than production's would.
groups:
  - name: control-plane
    rules:
      - alert: KubedrillStaleStatus
        expr: max by (cluster, kind, namespace, name) (kubedrill_stale_status_seconds) > 10
        labels: { severity: critical }
        annotations:
          summary: "The status of {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} is out of date."
      - alert: KubedrillReconcileLag
        # The histogram knows only of passes that ended; the backlog shows a controller that is stuck.
        expr: |
          max by (cluster, controller) (
            histogram_quantile(0.99, sum by (cluster, controller, le) (rate(kubedrill_reconcile_lag_seconds_bucket[30s]))) > 5
            or kubedrill_reconcile_backlog_seconds > 5
          )
        for: 30s
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.controller }} controller is more than 5 s behind."
      - alert: KubedrillNoLeader
        expr: max by (cluster, name) (kubedrill_has_leader) == 0
        # Longer than a standby needs to take over.
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: "No replica of {{ $labels.name }} leads."
      - alert: KubedrillComponentDown
        expr: max by (cluster, name) (kubedrill_component_up) == 0
        for: 15s
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.name }} is dead or frozen."
      - alert: KubedrillMetricsCut
        expr: max by (cluster) (kubedrill_metrics_omitted_objects > 0 or kubedrill_metrics_omitted_series > 0)
        labels: { severity: info }
        annotations:
          summary: "The cluster has too many series for its pages, so sums over them are too low."
  - name: workloads
    rules:
      - alert: KubedrillNodeDown
        # The heartbeat tells even while no controller is there to mark the node.
        expr: |
          max by (cluster, node) (
            kube_node_status_condition{condition="Ready", status="true"} == 0
            or kubedrill_node_heartbeat_age_seconds > 50
          )
        for: 10s
        labels: { severity: critical }
        annotations:
          summary: "Node {{ $labels.node }} is not ready, or is silent."
      - alert: KubedrillPodCrashLooping
        # A container shows CrashLoopBackOff only between its runs, and at high speed hardly at all.
        expr: |
          max by (cluster, namespace, pod, container) (
            max_over_time(kube_pod_container_status_waiting_reason{reason="CrashLoopBackOff"}[1m])
            or max_over_time(kube_pod_init_container_status_waiting_reason{reason="CrashLoopBackOff"}[1m])
            or increase(kube_pod_container_status_restarts_total[2m]) > 3
          )
          and on (cluster, namespace, pod) kube_pod_info
        labels: { severity: warning }
        annotations:
          summary: "Container {{ $labels.container }} of {{ $labels.namespace }}/{{ $labels.pod }} keeps restarting."
      - alert: KubedrillHpaAtMaximum
        expr: |
          max by (cluster, namespace, horizontalpodautoscaler) (
            kube_horizontalpodautoscaler_status_current_replicas >= kube_horizontalpodautoscaler_spec_max_replicas
            and kube_horizontalpodautoscaler_spec_max_replicas > kube_horizontalpodautoscaler_spec_min_replicas
          )
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "Autoscaler {{ $labels.namespace }}/{{ $labels.horizontalpodautoscaler }} can add no more pods."
