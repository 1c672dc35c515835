# Alert rules for howdah agents. docs/monitoring.md says what to do about each.
# After a change: promtool test rules alerts.test.yml
groups:
  - name: howdah
    rules:
      - alert: HowdahAgentDown
        expr: up{job="howdah"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The agent on {{ $labels.instance }} does not answer."

      - alert: HowdahReloadFailed
        expr: howdah_state{state="reload failed"} == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "Agent {{ $labels.agent }} on {{ $labels.instance }} runs an old config, because the new one failed."

      - alert: HowdahSourceFailing
        expr: howdah_source_failing == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Source {{ $labels.name }} of agent {{ $labels.agent }} on {{ $labels.instance }} is failing."

      - alert: HowdahChannelFailing
        expr: howdah_channel_failing == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Channel {{ $labels.name }} of agent {{ $labels.agent }} on {{ $labels.instance }} takes no events."

      - alert: HowdahSinkFailing
        expr: howdah_sink_failing == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Sink {{ $labels.name }} of agent {{ $labels.agent }} on {{ $labels.instance }} is failing or stalled."

      - alert: HowdahSinkDegraded
        expr: howdah_state{kind="sink", state="degraded"} == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Sink {{ $labels.name }} of agent {{ $labels.agent }} on {{ $labels.instance }} has too few replicas, or cannot publish its files."

      - alert: HowdahSourceBehind
        expr: howdah_source_unread_bytes > 100e6 or howdah_source_offset_lag > 1e6
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Source {{ $labels.name }} of agent {{ $labels.agent }} on {{ $labels.instance }} is far behind its input."

      - alert: HowdahChannelFilling
        expr: howdah_channel_fill_percentage > 80
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Channel {{ $labels.name }} of agent {{ $labels.agent }} on {{ $labels.instance }} is over 80% full."

      - alert: HowdahEventsLate
        expr: howdah_channel_oldest_event_age_seconds > 15 * 60 or howdah_channel_offset_lag > 1e6
        labels: { severity: warning }
        annotations:
          summary: "Events wait too long in channel {{ $labels.name }} of agent {{ $labels.agent }} on {{ $labels.instance }}."

      - alert: HowdahDiskLow
        expr: howdah_channel_disk_free_bytes - howdah_channel_disk_required_bytes < 1e9
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "Channel {{ $labels.name }} of agent {{ $labels.agent }} on {{ $labels.instance }} has under 1 GB of disk left to use."

      - alert: HowdahEventsDropped
        expr: >-
          increase(howdah_source_event_dropped_total[5m]) > 0
          or increase(howdah_channel_event_dropped_total[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "Agent {{ $labels.agent }} on {{ $labels.instance }} drops events at {{ $labels.name }}."

      - alert: HowdahEventsLost
        expr: >-
          increase(howdah_agent_event_lost_total[5m]) > 0
          or increase(howdah_source_lost_byte_total[5m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "Agent {{ $labels.agent }} on {{ $labels.instance }} has lost events."

      - alert: HowdahEventsSetAside
        expr: >-
          increase(howdah_source_event_set_aside_total[5m]) > 0
          or increase(howdah_sink_event_set_aside_total[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "Agent {{ $labels.agent }} on {{ $labels.instance }} sets events aside at {{ $labels.name }}."

      - alert: HowdahDeadLettersFilling
        expr: howdah_agent_set_aside_bytes > 0.8 * howdah_agent_set_aside_max_bytes
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "The dead letter store of agent {{ $labels.agent }} on {{ $labels.instance }} is over 80% full."
