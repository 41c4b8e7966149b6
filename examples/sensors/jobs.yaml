# New York's three airports as an array of weather stations, in the blizzard of February 2013:
#
#   weirstat run examples/sensors/jobs.yaml --input examples/sensors/weather.csv
#
# weather.csv is four days and seven columns of nycflights13's `weather` (Hadley Wickham; CC0), in order of time.
jobs:
  windiest-station:                # The day's mean wind at the station where that was highest.
    service: sensors
    input: &weather { topic: weather, time: time_hour, null_values: [NA] }
    window: { size: 1d }
    sensor: origin
    field: wind_speed
    steps: [reduce, merge]
    merge: max

  windiest-each-hour:              # The day's mean of each hour's highest wind, wherever it blew. It is never less.
    service: sensors
    input: *weather
    window: { size: 1d }
    sensor: origin
    field: wind_speed
    steps: [merge, reduce]
    merge: max

  day-level:                       # The worst level, from 0 to 3, of any station's mean wind.
    service: sensors
    input: *weather
    window: { size: 1d }
    sensor: origin
    field: wind_speed
    steps: [reduce, normalize, merge]
    merge: max
    levels: &levels                # Made-up thresholds, in miles an hour.
      EWR: [10, 18, 25]
      JFK: [12, 20, 28]
      LGA: [12, 20, 26]

  hour-level:                      # The mean of each hour's worst level. A few bad hours now show.
    service: sensors
    input: *weather
    window: { size: 1d }
    sensor: origin
    field: wind_speed
    steps: [normalize, merge, reduce]
    merge: max
    levels: *levels
