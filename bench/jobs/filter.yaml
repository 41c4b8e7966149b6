jobs:
  $name:
    service: filter
    input: { topic: $topic }
    field: $user
    allow: { file: "$allow_list" }
