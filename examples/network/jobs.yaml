# Questions about flow records, each of which is one session between two addresses:
#
#   weirstat generate network --count 200000 > flows.jsonl
#   weirstat run examples/network/jobs.yaml --input flows.jsonl --output weirstat.traffic=/dev/null --serve
#   weirstat ask pair-bytes --where "source = '10.0.0.1' and destination = '192.0.2.1'"
jobs:
  pair-bytes:                      # How many bytes went between a given pair? Name the pair afterwards.
    service: window
    input: &flows { topic: network, time: time }
    group_by: [source, destination]
    aggregates: { bytes: sum(bytes) }
    window: { size: 1h }
    history: { 1h: 2d, 1d: 30d }
    output: none

  active:                          # How many addresses of 10.0.0.0/21 are active,
    service: distinct
    input: *flows
    where: ip_prefix(source, 21) = '10.0.0.0/21'
    field: source
    history: { 1m: 1d, 1h: 30d }

  active-fraction:                 # and what fraction of its 2,048 is that?
    service: filter
    input: { topic: weirstat.active }
    where: events > 0
    select: { fraction: result.estimate / 2048, lower: result.lower / 2048, upper: result.upper / 2048 }

  top-talkers:                     # Which 100 addresses send the most?
    service: heavy-hitters
    input: *flows
    field: source
    weight: bytes
    top: 100
    history: { 1m: 1d, 1h: 30d }

  sessions:                        # How long is a session on average, and how many are over 1,000 bytes?
    service: window
    input: *flows
    aggregates:
      mean_seconds: avg(seconds)
      over_1000_bytes: count(CASE WHEN bytes > 1000 THEN 1 END)

  session-bytes:                   # What is the median size of a session?
    service: quantiles
    input: *flows
    field: bytes
    quantiles: [0.5]
    history: { 1m: 1d, 1h: 30d }

  busy-addresses:                  # Which addresses are in more than 1,000 sessions?
    service: window
    input: *flows
    group_by: [source]
    aggregates: { sessions: count(*) }
    having: result.sessions > 1000

  long-sessions:                   # Alert on a session that lasts more than twice the usual for its port.
    service: outliers
    input: *flows
    group_by: [port]
    field: seconds
    above: 2
    alerts: { long-session: }

  traffic:                         # Add up each address's bytes,
    service: window
    input: *flows
    group_by: [source]
    window: { size: 2s }
    aggregates: { bytes: sum(bytes) }

  spikes:                          # and alert when that is suddenly fifty times the usual.
    service: outliers
    input: { topic: weirstat.traffic }
    group_by: [group.source as source]
    field: result.bytes
    above: 50
    select: { source: record.group.source, at: record.window.start, bytes: value, usual: usual }
    alerts: { spike: { severity: critical } }

  answers: { service: query }
