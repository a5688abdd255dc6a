# systoll on every node: metrics on port 9714, and a history in /var/lib/systoll.
# Push the image of `make image` to your registry, and put its name below.
# podmonitor.yml has the Prometheus Operator scrape it.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: systoll
  labels: {app.kubernetes.io/name: systoll}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: systoll}
  template:
    metadata:
      labels: {app.kubernetes.io/name: systoll}
    spec:
      # systoll traces only what its own pid namespace shows.
      hostPID: true
      automountServiceAccountToken: false
      tolerations:
        - operator: Exists
      containers:
        - name: systoll
          image: localhost/systoll:0.2.0
          args: [serve, --listen, "0.0.0.0:9714", --by, pod, --history, /history, --keep, 1G]
          ports:
            - {name: metrics, containerPort: 9714}
          readinessProbe:
            httpGet: {path: /metrics, port: metrics}
            periodSeconds: 30
          resources:
            requests: {cpu: 20m, memory: 192Mi}
            limits: {memory: 1Gi}
          securityContext:
            # Kubernetes gives added capabilities to no other user.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # A node may apply its runtime's filter by default, and some refuse bpf() with CAP_BPF.
            seccompProfile: {type: Unconfined}
            capabilities:
              drop: [ALL]
              add: [BPF, PERFMON]
          volumeMounts:
            - {name: history, mountPath: /history}
            # These two are only listed, for the names of containers and pods.
            - {name: containers, mountPath: /var/log/containers, readOnly: true}
            - {name: pods, mountPath: /var/log/pods, readOnly: true}
            # For --container, --pod and --unit as targets.
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
      volumes:
        - {name: history, hostPath: {path: /var/lib/systoll, type: DirectoryOrCreate}}
        - {name: containers, hostPath: {path: /var/log/containers}}
        - {name: pods, hostPath: {path: /var/log/pods}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup}}
