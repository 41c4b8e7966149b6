jobs:
  $name:
    service: window
    input: { topic: $topic, time: time$schema }
    group_by: [$group]
    window: $window
    aggregates:
      count: count(*)
      sum: sum($amount)
      min: min($amount)
      max: max($amount)
