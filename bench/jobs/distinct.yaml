jobs:
  $name:
    service: distinct
    input: { topic: $topic, time: time }
    group_by: [$group]
    window: $window
    field: $user
