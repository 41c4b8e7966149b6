jobs:
  $name:
    service: window
    input: { topic: $topic, time: time }
    window: $window
    aggregates: { n: count(*) }
    # It always holds, and costs so much that one machine can write three times as fast as the job can work.
    where: >-
      length(upper(concat(user, country, 'é'))) + length(lower(concat(country, user, 'É'))) > 0
      and length(upper(concat(user, method, 'é'))) + length(lower(concat(method, user, 'É'))) > 0
      and length(upper(concat(user, time, 'é'))) + length(lower(concat(time, user, 'É'))) > 0
      and length(upper(concat(page, country, 'é'))) + length(lower(concat(country, page, 'É'))) > 0
      and length(upper(concat(page, method, 'é'))) + length(lower(concat(method, page, 'É'))) > 0
      and length(upper(concat(page, time, 'é'))) + length(lower(concat(time, page, 'É'))) > 0
      and length(upper(concat(agent, country, 'é'))) + length(lower(concat(country, agent, 'É'))) > 0
      and length(upper(concat(agent, method, 'é'))) + length(lower(concat(method, agent, 'É'))) > 0
      and length(upper(concat(agent, time, 'é'))) + length(lower(concat(time, agent, 'É'))) > 0
      and length(upper(concat(referrer, country, 'é'))) + length(lower(concat(country, referrer, 'É'))) > 0
      and length(upper(concat(referrer, method, 'é'))) + length(lower(concat(method, referrer, 'É'))) > 0
      and length(upper(concat(referrer, time, 'é'))) + length(lower(concat(time, referrer, 'É'))) > 0
