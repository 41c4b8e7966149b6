jobs:
  $name:
    service: heavy-hitters
    input: { topic: $topic, time: time }
    window: $window
    field: $page
    top: 10
