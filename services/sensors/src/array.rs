//! The synopsis of an array of sensors.

use serde::{Deserialize, Serialize};
use weirstat_service::{Event, Expr, Figure, Key, Map, Reject, Summary, Time, Value};

use crate::accumulator::{Accumulator, BYTES_PER_VALUE, Function};
use crate::ticks::Ticks;

/// What `check` reckons with, as the job file does not say.
const USUAL_SENSORS: usize = 100;
const USUAL_VALUES: usize = 1000;
/// A slot in a table that may be half empty, and a short name.
const BYTES_PER_SENSOR: usize = 2 * size_of::<(String, Accumulator)>() + 16;

pub struct Array {
    pub sensor: Key,
    pub field: Expr,
    pub reduce: Function,
    pub merge: Function,
    /// The length of a tick, if merging comes first.
    pub tick: Option<Time>,
    /// Each sensor's thresholds, ascending. Empty unless the job normalizes.
    pub levels: Map<String, Vec<f64>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Readings {
    /// Every sensor that reported. Its accumulator stays empty when merging comes first.
    sensors: Map<String, Accumulator>,
    count: u64,
    /// What the sensors' names and accumulators take on the heap.
    sensor_bytes: usize,
    ticks: Ticks,
}

impl Readings {
    #[inline]
    fn change(&mut self, sensor: &str, change: impl FnOnce(&mut Accumulator)) {
        let accumulator = self.sensors.entry_ref(sensor).or_insert_with(|| {
            self.sensor_bytes += BYTES_PER_SENSOR + sensor.len();
            Accumulator::Empty
        });
        let before = accumulator.heap_bytes();
        change(accumulator);
        self.sensor_bytes += accumulator.heap_bytes() - before;
    }
}

#[derive(Serialize)]
struct Answer {
    value: Figure,
    sensors: usize,
    readings: u64,
}

impl Array {
    /// The value itself, unless the job normalizes.
    #[inline]
    fn level(&self, sensor: &str, value: f64) -> Result<f64, Reject> {
        match self.levels.get(sensor) {
            Some(thresholds) => Ok(thresholds.partition_point(|threshold| *threshold <= value) as f64),
            None if self.levels.is_empty() => Ok(value),
            None => Err(Value::Text(sensor).is_not("a sensor that has thresholds in `levels`").at("sensor")),
        }
    }

    fn reduced_then_merged(&self, readings: &Readings) -> Option<f64> {
        let mut merged = Accumulator::Empty;
        let levels = readings.sensors.iter().filter_map(|(sensor, own)| self.level(sensor, own.value()?).ok());
        levels.for_each(|level| merged.add(self.merge, level));
        merged.value()
    }
}

impl Summary for Array {
    type Synopsis = Readings;

    #[inline]
    fn update(&self, readings: &mut Readings, event: &Event<'_>) -> Result<(), Reject> {
        let (Some(sensor), Some(value)) = (self.sensor.of(&event.record)?, self.field.number(&event.record)?) else {
            return Ok(());
        };
        let value = value.to_f64();
        // In either order, a sensor with no thresholds is rejected now, while there is a record to show.
        let level = self.level(sensor, value)?;
        readings.count += 1;
        match self.tick {
            Some(tick) => {
                readings.change(sensor, |_| {});
                readings.ticks.readings_of(event.time.div_euclid(tick), self.reduce).add(self.merge, level);
            }
            None => readings.change(sensor, |own| own.add(self.reduce, value)),
        }
        Ok(())
    }

    fn merge(&self, readings: &mut Readings, later: &Readings) {
        later.sensors.iter().for_each(|(sensor, more)| readings.change(sensor, |own| own.merge(more)));
        readings.count += later.count;
        readings.ticks.append(&later.ticks, self.reduce);
    }

    fn answer(&self, readings: &Readings) -> impl Serialize {
        let value = match self.tick {
            Some(_) => readings.ticks.value(self.reduce),
            None => self.reduced_then_merged(readings),
        };
        let value = value.map_or(Figure(None), Figure::from);
        Answer { value, sensors: readings.sensors.len(), readings: readings.count }
    }

    #[inline]
    fn heap_bytes(&self, readings: &Readings) -> usize {
        readings.sensor_bytes.saturating_add(readings.ticks.heap_bytes())
    }

    fn full_bytes(&self) -> usize {
        let medians = match (self.reduce, self.tick) {
            (Function::Median, None) => USUAL_SENSORS,
            (Function::Median, Some(_)) => 1,
            _ => 0,
        };
        USUAL_SENSORS * BYTES_PER_SENSOR + medians * USUAL_VALUES * BYTES_PER_VALUE
    }

    fn accuracy(&self) -> String {
        "exact".to_owned()
    }

    fn needs_order(&self) -> bool {
        true
    }
}
