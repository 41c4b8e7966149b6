# The synopses and filters on one data set. check.py fills in its fields.
kafka: { brokers: "$brokers", name_prefix: $topic }
http: { listen: 127.0.0.1:0 }
jobs:
  distinct:
    service: distinct
    input: &input { topic: $topic, time: $time, null_values: [NA] }
    window: &window { size: $size, every: $every }
    group_by: &group [$group as g]
    field: $key
  heavy-hitters: { service: heavy-hitters, input: *input, window: *window, group_by: *group, field: $key, top: 3 }
  moments: { service: moments, input: *input, window: *window, group_by: *group, field: $key }
  sample: { service: sample, input: *input, window: *window, group_by: *group, size: 4 }
  window:
    service: window
    input: *input
    window: *window
    group_by: *group
    aggregates: { n: count($number), sum: sum($number), min: min($number), max: max($number), stddev: stddev($number) }
  quantiles: { service: quantiles, input: *input, window: *window, group_by: *group, field: $number }
  percentiles: { service: quantiles, input: *input, field: $number, quantiles: $percentiles }
  depth: { service: histogram, input: *input, field: $number, buckets: 20 }
  whole: { service: distinct, input: *input, field: $key }
  filter: { service: filter, input: *input, where: $number > 0, field: $key, deny: { file: list.txt } }
  fraction: { service: sample, input: *input, fraction: 0.1, by: $key }
