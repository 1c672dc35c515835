# promtool test rules alerts.test.yml
#
# Each series is just within its limit for 10 minutes, past it for the next 10, and within it again for the last 10.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - series: 'up{job="howdah"}'
        values: 1x9 0x9 1x9
      - series: 'howdah_state{name="a", state="reload failed"}'
        values: _x10 1x9 stale
      - series: 'howdah_state{name="k", kind="sink", state="degraded"}'
        values: _x10 1x9 stale
      - series: 'howdah_source_failing{name="r"}'
        values: 0x9 1x9 0x9
      - series: 'howdah_channel_failing{name="c"}'
        values: 0x9 1x9 0x9
      - series: 'howdah_sink_failing{name="k"}'
        values: 0x9 1x9 0x9
      - series: 'howdah_source_unread_bytes{name="files"}'
        values: 90000000x9 110000000x9 90000000x9
      - series: 'howdah_source_offset_lag{name="topic"}'
        values: 900000x9 1100000x9 900000x9
      - series: 'howdah_channel_fill_percentage{name="c"}'
        values: 79x9 81x9 79x9
      - series: 'howdah_channel_oldest_event_age_seconds{name="c"}'
        values: 890x9 910x9 890x9
      - series: 'howdah_channel_offset_lag{name="topic"}'
        values: 900000x9 1100000x9 900000x9
      - series: 'howdah_channel_disk_free_bytes{name="c"}'
        values: 1600000000x9 1400000000x9 1600000000x9
      - series: 'howdah_channel_disk_required_bytes{name="c"}'
        values: 500000000x29
      - series: "howdah_agent_set_aside_bytes"
        values: 790x9 810x9 790x9
      - series: "howdah_agent_set_aside_max_bytes"
        values: 1000x29
      - series: 'howdah_source_event_dropped_total{name="r"}'
        values: 7x9 8+1x9 17x9
      - series: 'howdah_channel_event_dropped_total{name="c"}'
        values: 7x9 8+1x9 17x9
      - series: "howdah_agent_event_lost_total"
        values: 7x9 8+1x9 17x9
      - series: 'howdah_source_lost_byte_total{name="r"}'
        values: 7x9 8+1x9 17x9
      - series: 'howdah_source_event_set_aside_total{name="r"}'
        values: 7x9 8+1x9 17x9
      - series: 'howdah_sink_event_set_aside_total{name="k"}'
        values: 7x9 8+1x9 17x9

    promql_expr_test:
      # All is well.
      - eval_time: 9m
        expr: count by (alertname, name) (ALERTS)
        exp_samples: []
      # These fire at once.
      - eval_time: 11m
        expr: count by (alertname, name) (ALERTS{alertstate="firing"})
        exp_samples:
          - { value: 1, labels: '{alertname="HowdahEventsLate", name="c"}' }
          - { value: 1, labels: '{alertname="HowdahEventsLate", name="topic"}' }
          - { value: 1, labels: '{alertname="HowdahEventsDropped", name="r"}' }
          - { value: 1, labels: '{alertname="HowdahEventsDropped", name="c"}' }
          - { value: 1, labels: '{alertname="HowdahEventsLost"}' }
          - { value: 1, labels: '{alertname="HowdahEventsLost", name="r"}' }
          - { value: 1, labels: '{alertname="HowdahEventsSetAside", name="r"}' }
          - { value: 1, labels: '{alertname="HowdahEventsSetAside", name="k"}' }
      # These are the only ones that still wait after 2 minutes.
      - eval_time: 12m
        expr: count by (alertname, name) (ALERTS{alertstate="pending"})
        exp_samples:
          - { value: 1, labels: '{alertname="HowdahSinkDegraded", name="k"}' }
          - { value: 1, labels: '{alertname="HowdahSourceBehind", name="files"}' }
          - { value: 1, labels: '{alertname="HowdahSourceBehind", name="topic"}' }
          - { value: 1, labels: '{alertname="HowdahChannelFilling", name="c"}' }
      # Every alert fires.
      - eval_time: 15m
        expr: count by (alertname, name) (ALERTS{alertstate="firing"})
        exp_samples:
          - { value: 1, labels: '{alertname="HowdahEventsLate", name="c"}' }
          - { value: 1, labels: '{alertname="HowdahEventsLate", name="topic"}' }
          - { value: 1, labels: '{alertname="HowdahEventsDropped", name="r"}' }
          - { value: 1, labels: '{alertname="HowdahEventsDropped", name="c"}' }
          - { value: 1, labels: '{alertname="HowdahEventsLost"}' }
          - { value: 1, labels: '{alertname="HowdahEventsLost", name="r"}' }
          - { value: 1, labels: '{alertname="HowdahEventsSetAside", name="r"}' }
          - { value: 1, labels: '{alertname="HowdahEventsSetAside", name="k"}' }
          - { value: 1, labels: '{alertname="HowdahAgentDown"}' }
          - { value: 1, labels: '{alertname="HowdahReloadFailed", name="a"}' }
          - { value: 1, labels: '{alertname="HowdahSourceFailing", name="r"}' }
          - { value: 1, labels: '{alertname="HowdahChannelFailing", name="c"}' }
          - { value: 1, labels: '{alertname="HowdahSinkFailing", name="k"}' }
          - { value: 1, labels: '{alertname="HowdahDiskLow", name="c"}' }
          - { value: 1, labels: '{alertname="HowdahDeadLettersFilling"}' }
          - { value: 1, labels: '{alertname="HowdahSinkDegraded", name="k"}' }
          - { value: 1, labels: '{alertname="HowdahSourceBehind", name="files"}' }
          - { value: 1, labels: '{alertname="HowdahSourceBehind", name="topic"}' }
          - { value: 1, labels: '{alertname="HowdahChannelFilling", name="c"}' }
      # Every alert has cleared.
      - eval_time: 26m
        expr: count by (alertname, name) (ALERTS)
        exp_samples: []
