jobs:
  visitors:
    service: distinct
    input: { topic: clicks, time: time }
    where: status = 200
    group_by: [country]
    window: { size: 1h }
    field: user
