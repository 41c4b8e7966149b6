# A job for each service, on the traffic of `weirstat generate`. `weirstat demo` runs this file.
jobs:
  mail-senders:                    # Roughly how many addresses sent mail? A spam wave brings thousands.
    service: distinct
    input: { topic: mail, time: time }
    window: { size: 5s }
    field: from
    error: 0.1

  top-pages:                       # Which pages are hot?
    service: heavy-hitters
    input: { topic: web, time: time }
    window: { size: 5s }
    field: page
    top: 3
    labels: 10
    history: &history { 5s: 1h, 1m: 1d, 1h: 30d }     # For questions asked afterwards.

  response-sizes:                  # How large is a usual response, and a very large one?
    service: quantiles
    input: { topic: web, time: time }
    window: { size: 5s }
    field: bytes
    quantiles: [0.1, 0.5, 0.9, 0.99]
    history: *history

  visitors:                        # How many different users came from each country?
    service: distinct
    input: { topic: web, time: time }
    window: { size: 5s }
    group_by: [country]
    field: user
    labels: 10
    history: *history

  transfer-kinds:                  # Around which ports and sizes do transfers gather?
    service: cluster
    input: { topic: network, time: time }
    window: { size: 5s }
    fields: [bytes / 10, port]
    k: 6

  spam-guess:                      # Can spam be told without looking at its sender?
    service: classify
    input: { topic: mail, time: time }
    features: [subject, bytes]
    label: CASE WHEN from LIKE '%@example.com' THEN 'honest' ELSE 'spam' END

  source-skew:                     # Is one address flooding us? The second moment leaps when one is.
    service: moments
    input: { topic: network, time: time }
    window: { size: 5s }
    field: source

  mail-sizes:                      # How are the sizes of mail distributed?
    service: histogram
    input: { topic: mail, time: time }
    window: { size: 5s }
    field: bytes
    kind: width
    range: [0, 6000]
    buckets: 12

  request-rules:                   # Which pages, countries and statuses go together?
    service: itemsets
    input: { topic: web, time: time }
    window: { size: 5s }
    field: concat('["', page, '", "', country, '", ', status, ']')
    support: 0.02
    max_size: 2

  web-traffic:                     # How many requests, bytes and errors?
    service: window
    input: { topic: web, time: time }
    window: { size: 5s }
    aggregates:
      bytes: sum(bytes)
      largest: max(bytes)
      errors: count(CASE WHEN status >= 500 THEN 1 END)
    alerts:
      many-errors: { when: result.errors > 0.02 * events, hold: 30s }

  server-load:                     # How large is a usual transfer at the server where that is largest?
    service: sensors
    input: { topic: network, time: time }
    window: { size: 5s }
    sensor: destination
    field: bytes
    reduce: median
    merge: max

  mail-sample:                     # What does the mail look like?
    service: sample
    input: { topic: mail, time: time }
    window: { size: 5s }
    size: 2

  spam-filter:                     # Let through only mail from known senders.
    service: filter
    input: { topic: mail, time: time }
    field: from
    allow: { file: senders.txt }

  large-transfers:                 # Which transfers are over 50 times the usual for their port?
    service: outliers
    input: { topic: network, time: time }
    group_by: [port]
    field: bytes
    above: 50
    select: { source: record.source, port: record.port, bytes: value, usual: usual }

  around-errors:                   # What else did a user ask for within a second of an error?
    service: join
    inputs:
      failed: { topic: web, time: time, where: status >= 500 }
      served: { topic: web, time: time, where: status < 500 }
    key: user
    within: 1s
    select: { user: failed.user, failed: failed.page, served: served.page }

  failing-pages:                   # Which pages failed three times within five seconds?
    service: pattern
    input: { topic: web, time: time }
    where: status >= 500
    key: page
    pattern: first again{2}
    define: { first: status >= 500, again: status >= 500 }
    within: 5s
    select: { page: first.page, since: first.time }

  answers:                         # Serves the web page, and answers questions from the jobs' `history`.
    service: query
