# Has the Prometheus Operator scrape daemonset.yml. Apply both in one namespace.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: systoll
  labels: {app.kubernetes.io/name: systoll}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: systoll}
  podMetricsEndpoints:
    - port: metrics
      relabelings:
        # The operator sets these two to systoll's own pod and container. Prometheus would then
        # rename the labels of `serve --by` to exported_pod and exported_container.
        - {action: labeldrop, regex: "pod|container"}
        # The node's name outlasts the pod's address, so today can be compared with yesterday.
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: instance}
