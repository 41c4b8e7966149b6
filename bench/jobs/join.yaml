jobs:
  $name:
    service: join
    inputs:
      a: { topic: $topic, time: time }
      b: { topic: $other_topic, time: time }
    key: $group
    within: 5s
    select: { a: a.$user, b: b.$user }
