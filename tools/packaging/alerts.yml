# A series has one of comm, cgroup, container, pod and unit: the one that `serve --by` chose.
groups:
  - name: systoll
    rules:
      - record: systoll:toll:ratio
        expr: >
          sum without (syscall) (rate(systoll_syscall_crossing_seconds_total[5m]))
          / rate(systoll_cpu_seconds_total[5m])
      - alert: SystollHighToll
        expr: systoll:toll:ratio > 0.2 and rate(systoll_cpu_seconds_total[5m]) > 0.5
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ or $labels.comm $labels.cgroup $labels.unit $labels.pod $labels.container }} spends over 20% of its CPU time crossing into the kernel"
      - alert: SystollCrossingRose
        expr: avg_over_time(systoll_crossing_seconds[1h]) > 1.5 * avg_over_time(systoll_crossing_seconds[1h] offset 1d)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A syscall costs half as much again as yesterday; check the kernel and its mitigations
      - alert: SystollHung
        expr: max_over_time(systoll_finding_cost_ratio{id="hung"}[1m])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ or $labels.comm $labels.cgroup $labels.unit $labels.pod $labels.container }} has work in hand and makes no progress"
      - alert: SystollFinding
        expr: avg_over_time(systoll_finding_cost_ratio{id!="hung"}[5m]) > 0.1
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ or $labels.comm $labels.cgroup $labels.unit $labels.pod $labels.container }} loses over a tenth of a thread to {{ $labels.id }}"
      - record: systoll:request_p99:seconds
        expr: histogram_quantile(0.99, rate(systoll_request_duration_seconds_bucket{side="listener"}[5m]))
      - alert: SystollSlowRequests
        expr: systoll:request_p99:seconds > 0.1 and systoll:request_p99:seconds > 4 * avg_over_time(systoll:request_p99:seconds[1h] offset 1h)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "p99 of {{ or $labels.comm $labels.cgroup $labels.unit $labels.pod $labels.container }} on {{ $labels.address }} is over 100 ms, and four times what it was an hour ago"
      - alert: SystollListenOverflow
        expr: rate(systoll_listen_drops_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.comm $labels.cgroup $labels.unit $labels.pod $labels.container }} drops connections on {{ $labels.address }}"
      - alert: SystollMemoryStalls
        expr: rate(systoll_memory_stall_seconds_total[5m]) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.comm $labels.cgroup $labels.unit $labels.pod $labels.container }} stalls for memory over 5% of the time"
      - alert: SystollKswapdBusy
        expr: rate(systoll_kswapd_cpu_seconds_total[5m]) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: kswapd takes over 20% of a core; something is churning the page cache
      - alert: SystollLosingEvents
        expr: rate(systoll_lost_events_total{cause=~"no_thread_slot|no_process_row|no_row|no_cell"}[5m]) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: systoll's tables are full; raise --max-threads
      - alert: SystollStale
        expr: time() - systoll_last_sample_timestamp_seconds > 120
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: systoll has stopped sampling
