# A job for each view of the page. conftest.py makes the records.
jobs:
  users:
    service: distinct
    input: &input { topic: events, time: ts }
    window: &minute { size: 1m }
    group_by: [site]
    field: user
    error: 0.05
    history: &history { 1m: 1d }
  pages: { service: heavy-hitters, input: *input, window: *minute, field: page, top: 4, history: *history }
  sizes: { service: quantiles, input: *input, window: *minute, field: bytes, quantiles: [0.5, 0.9], history: *history }
  even: { service: histogram, input: *input, field: bytes, kind: width, range: [0, 600], buckets: 6 }
  deep: { service: histogram, input: *input, field: x, buckets: 8 }
  centres: { service: cluster, input: *input, fields: [x, y], k: 3 }
  kinds: { service: classify, input: *input, features: [x, page], label: kind }
  baskets: { service: itemsets, input: *input, field: basket, support: 0.3, confidence: 0.9 }
  some: { service: sample, input: *input, size: 3 }
  totals: { service: window, input: *input, group_by: [bytes], aggregates: { items: sum(id), tree: last(page) } }
  passed: { service: filter, input: *input, where: id > 0 }
  silent: { service: window, input: *input, where: bytes < 0, aggregates: { n: count(*) } }
  # Windows of other kinds, and numbers that are awkward to plot.
  counted: { service: sensors, input: *input, window: { records: 700 }, group_by: [site], sensor: page, field: 0 - x }
  sessions: { service: window, input: *input, where: bytes < 2, window: { gap: 5s }, aggregates: { v: max(1e308) } }
  fading: { service: quantiles, input: *input, window: { half_life: 1m }, field: (0.1), quantiles: [0.5] }
  waves: { service: histogram, input: *input, field: x, kind: wavelet, range: [0, 128], buckets: 12 }
