# A job for each service and kind of window, all on the benchmark's clicks. `count` is what the others are held against.
jobs:
  count: &count
    service: window
    input: &clicks { topic: $topic, time: time }
    group_by: [country]
    window: &minute { size: 1m }
    aggregates: { n: count(*) }
  window: { <<: *count, aggregates: &sums { n: count(*), sum: sum(bytes), avg: avg(bytes), spread: stddev(bytes) } }
  sliding: { <<: *count, aggregates: *sums, window: { size: 5m, every: 10s } }
  decaying: { <<: *count, aggregates: *sums, window: { half_life: 1m } }
  distinct: &distinct { service: distinct, input: *clicks, group_by: [country], window: *minute, field: user }
  history: { <<: *distinct, history: { 1m: 1h, 1h: 1d } }
  heavy-hitters: { service: heavy-hitters, input: *clicks, window: *minute, field: page, top: 10 }
  moments: { service: moments, input: *clicks, window: *minute, field: page }
  join-size:
    service: moments
    inputs: { a: { <<: *clicks, where: status = 200 }, b: { <<: *clicks, where: status <> 200 } }
    window: *minute
    field: user
  quantiles: { <<: *distinct, service: quantiles, field: bytes, quantiles: [0.5, 0.99] }
  equal-depth: { <<: *distinct, service: histogram, field: bytes, buckets: 10 }
  equal-width: { <<: *distinct, service: histogram, field: bytes, buckets: 10, kind: width, range: [0, 100000] }
  wavelet: { <<: *distinct, service: histogram, field: bytes, buckets: 10, kind: wavelet, range: [0, 100000] }
  reservoir: { service: sample, input: *clicks, group_by: [country], window: *minute, size: 100 }
  distinct-sample: { service: sample, input: *clicks, window: *minute, size: 100, by: user }
  fraction: { service: sample, input: *clicks, fraction: 0.1, by: user }
  filter: { service: filter, input: *clicks, where: status <> 200, keep_blocked: false }
  last-1000: { <<: *count, aggregates: *sums, window: { records: 1000, every: 100 } }
  each-last-ten: { <<: *count, group_by: [], aggregates: { sum: sum(bytes) }, window: { records: 10, every: 1 } }
  each-last-million: { <<: *count, group_by: [], aggregates: { sum: sum(bytes) }, window: { records: 1000000, every: 1 } }
  sessions: { <<: *count, aggregates: *sums, group_by: [bytes % 5000 as visitor], window: { gap: 2s } }
  dedup: { service: filter, input: *clicks, field: page, dedup: { within: 10s }, keep_blocked: false }
  outliers: { service: outliers, input: *clicks, group_by: [country], field: bytes, above: 100 }
  join:
    service: join
    inputs: { a: { <<: *clicks, where: status = 200 }, b: { <<: *clicks, where: status <> 200 } }
    key: user
    within: 5s
  pattern:
    service: pattern
    input: *clicks
    key: bytes % 5000
    pattern: missing posted cached
    define: { missing: status = 404, posted: method = 'POST', cached: status = 304 }
    within: 1s
  sensors: { service: sensors, input: *clicks, window: *minute, sensor: country, field: bytes }
  cluster: { service: cluster, input: *clicks, window: *minute, fields: [bytes, status], k: 5 }
  classify: { service: classify, input: *clicks, features: [bytes, country, method], label: status }
