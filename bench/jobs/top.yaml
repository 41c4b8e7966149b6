jobs:
  $name:
    service: heavy-hitters
    input: { topic: $topic, time: time$schema }
    window: $window
    field: $page
    top: 10
