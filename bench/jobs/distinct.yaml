jobs:
  $name:
    service: distinct
    input: { topic: $topic, time: time$schema }
    group_by: [$group]
    window: $window
    field: $user
