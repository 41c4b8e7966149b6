jobs:
  distinct: &hourly
    service: distinct
    input: { topic: week, time: time }
    window: { size: 1h }
    group_by: [site]
    field: user
    history: { 1h: 14d }
    output: none
  quantiles: { <<: *hourly, service: quantiles, field: bytes }
  heavy-hitters: { <<: *hourly, service: heavy-hitters, field: page, top: 10 }
