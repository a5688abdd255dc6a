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
