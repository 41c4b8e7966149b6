# Tell me when a furnace passes 1,500 °C. To try it on a file:
#
#   weirstat run examples/furnace/jobs.yaml --input examples/furnace/readings.jsonl
jobs:
  furnace:
    service: window
    input: { topic: furnace, time: time }
    group_by: [furnace]
    window: { size: 10s }
    aggregates: { hottest: max(celsius) }
    having: result.hottest > 1400          # Publish only the windows that come close.
    alerts:
      overheat: { when: result.hottest > 1500, severity: critical }
    labels: 10
