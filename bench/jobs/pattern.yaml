jobs:
  $name:
    service: pattern
    input: { topic: $topic, time: time }
    key: $group
    pattern: a b c
    define: { a: status = 404, b: method = 'POST', c: status = 304 }
    within: 59999ms # Flink's limit of a minute is exclusive.
    overlap: true # As AFTER MATCH SKIP TO NEXT ROW.
    select: { a: a.$user, b: b.$user, c: c.$user }
