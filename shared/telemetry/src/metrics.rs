//! The scrape. Metrics are a public interface: `docs/metrics.md` lists them, and a test holds a copy.

use std::collections::BTreeMap;

use prometheus::proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType};
use weirstat_engine::{Outcome, Stage, Status, Tally, Watched};
use weirstat_job::Job;
use weirstat_record::Reason;
use weirstat_record::time::{self, SECOND, Time};

use crate::labels;

type Labels = BTreeMap<String, String>;

/// Families by name, each with its help and series. A name that ends in `_total` is a counter's.
#[derive(Default)]
struct Families(BTreeMap<&'static str, (&'static str, BTreeMap<Labels, f64>)>);

/// Adds the series of one job.
struct Series<'a> {
    families: &'a mut Families,
    job: &'a Job,
    group_names: Vec<String>,
}

impl Series<'_> {
    fn labelled(
        &mut self,
        name: &'static str,
        help: &'static str,
        own: &[(&str, &str)],
        group: &[Option<String>],
        value: f64,
    ) {
        let own = own.iter().copied().chain([("job_name", &*self.job.name)]);
        let group = self.group_names.iter().zip(group).filter_map(|(name, value)| Some((&**name, value.as_deref()?)));
        let labels = own.chain(group).map(|(name, value)| (name.to_owned(), labels::value(value))).collect();
        self.families.0.entry(name).or_insert((help, BTreeMap::new())).1.insert(labels, value);
    }

    fn plain(&mut self, name: &'static str, help: &'static str, value: impl Into<Option<f64>>) {
        value.into().into_iter().for_each(|value| self.labelled(name, help, &[], &[], value));
    }

    fn counts(&mut self, tally: &Tally) {
        for (outcome, name) in Outcome::ALL {
            let help = "Input records by their committed outcome.";
            self.labelled("weirstat_records_total", help, &[("outcome", name)], &[], tally.of(outcome) as f64);
        }
        for (reason, count) in Reason::ALL.into_iter().zip(tally.rejects) {
            self.labelled(
                "weirstat_rejects_total",
                "Rejected records by reason.",
                &[("reason", reason.name())],
                &[],
                count as f64,
            );
        }
        self.plain("weirstat_results_total", "Results published, revisions included.", tally.results as f64);
        self.plain(
            "weirstat_partial_results_total",
            "Results that memory or a gap may have cut short.",
            tally.partial_results as f64,
        );
        self.plain(
            "weirstat_gaps_total",
            "Times that the job went on past input that was gone unread.",
            tally.gaps as f64,
        );
        self.plain(
            "weirstat_dropped_total",
            "Attempts, keys and revisions that a limit made the job give up.",
            tally.dropped as f64,
        );
        for firing in tally.firing.keys() {
            let alert = &self.job.standing.alerts[firing.alert];
            let own = [("alert", &*alert.name), ("severity", &alert.severity)];
            self.labelled(
                "weirstat_alert_firing",
                "1 while one of the job's own alerts holds.",
                &own,
                &firing.group,
                1.0,
            );
        }
    }

    fn health(&mut self, workers: &[Status], now: Time) {
        let job = self.job;
        let sum = |part: fn(&Status) -> f64| workers.iter().map(part).sum::<f64>();
        let seconds = |time: Time| time as f64 / SECOND as f64;
        let behind = |time: fn(&Status) -> Option<Time>| {
            workers.iter().filter_map(time).min().map(|it| seconds(now.saturating_sub(it).max(0)))
        };
        let own = [("service", job.service.name), ("version", env!("CARGO_PKG_VERSION"))];
        self.labelled("weirstat_job_info", "1, with the job's service and weirstat's version.", &own, &[], 1.0);
        self.plain(
            "weirstat_ready",
            "1 if this replica has restored and can reach Kafka.",
            f64::from(workers.iter().all(|it| it.ready)),
        );
        self.plain("weirstat_commits_total", "Transactions committed.", sum(|it| it.commits as f64));
        self.plain(
            "weirstat_failed_commits_total",
            "Transactions that failed, whose work was done again.",
            sum(|it| it.failed_commits as f64),
        );
        self.plain(
            "weirstat_restores_total",
            "Times that state was loaded: at a start, a rebalance or a failure.",
            sum(|it| it.restores as f64),
        );
        self.plain(
            "weirstat_last_restore_seconds",
            "How long the last restore took.",
            workers.iter().map(|it| it.last_restore).max().map(seconds),
        );
        self.plain(
            "weirstat_lag_records",
            "Input offsets of this replica's partitions that are not yet committed.",
            sum(|it| it.lag as f64),
        );
        self.plain(
            "weirstat_event_time_lag_seconds",
            "How far this replica's slowest partition is behind the clock.",
            behind(|it| it.event_time),
        );
        self.plain(
            "weirstat_window_overdue_seconds",
            "How long ago the oldest window that is still open ended.",
            behind(|it| it.open_until),
        );
        self.plain(
            "weirstat_memory_bytes",
            "What the job's synopses or list take in this replica.",
            sum(|it| it.memory_bytes as f64),
        );
        let limit = if job.merges() { job.memory.state() + job.memory.folds() } else { job.memory.total };
        self.plain(
            "weirstat_memory_limit_bytes",
            "The most that they may take, in all replicas together for synopses.",
            limit as f64,
        );
        self.plain(
            "weirstat_memory_bound_bytes",
            "The most resident memory that the job adds to its process.",
            job.memory_bound() as f64,
        );

        let list = workers.iter().find_map(|worker| worker.list);
        self.plain("weirstat_list_entries", "Keys on the job's list.", list.map(|(entries, _)| entries as f64));
        self.plain(
            "weirstat_list_false_positive_ratio",
            "The share of unlisted keys that are taken for listed.",
            list.map(|(_, rate)| rate),
        );
        let has_read = || workers.iter().filter(|it| it.tally.outcomes.iter().any(|count| *count > 0));
        for field in has_read()
            .flat_map(|it| &it.missing_fields)
            .filter(|field| has_read().all(|it| it.missing_fields.contains(field)))
        {
            self.labelled(
                "weirstat_field_missing",
                "1 for a field that the job names and no record has had.",
                &[("field", field)],
                &[],
                1.0,
            );
        }
    }

    fn load(&mut self, workers: &[Status]) {
        let most = |figure: &dyn Fn(&Status) -> Option<f64>| workers.iter().filter_map(figure).reduce(f64::max);
        for (stage, name) in Stage::ALL {
            let busy = workers.iter().map(|it| it.load.busy[stage as usize]).sum::<Time>() as f64 / SECOND as f64;
            self.labelled(
                "weirstat_busy_seconds_total",
                "Time that the job's threads spent in each stage, and not waiting.",
                &[("stage", name)],
                &[],
                busy,
            );
            if let Some(rate) = most(&|it| it.load.true_rates[stage as usize]) {
                let help = "The input that one replica's stage would get through if it never waited.";
                self.labelled(
                    "weirstat_true_rate_records_per_second",
                    help,
                    &[("stage", name)],
                    &[],
                    rate * workers.len() as f64,
                );
            }
        }
        self.plain(
            "weirstat_input_rate_records_per_second",
            "What is being written to all of the job's input partitions.",
            most(&|it| it.load.input_rate),
        );
        let replicas = most(&|it| it.load.workers_needed).map(|needed| (needed / workers.len() as f64).ceil().max(1.0));
        self.plain(
            "weirstat_replicas_needed",
            "How many replicas would keep up with the input, without shedding.",
            replicas,
        );
        let waiting = self.job.conduct.as_ref().map(|_| workers.iter().map(|it| it.waiting as f64).sum());
        self.plain("weirstat_waiting_records", "Records that wait to be taken in time order.", waiting);
        let sampled = most(&|it| it.thinning.map(f64::from)).map(f64::recip);
        self.plain("weirstat_sampled_ratio", "The share of its input that a job with `shed` now reads.", sampled);
    }

    fn results(&mut self, workers: &[Status]) {
        let snapshots = || workers.iter().map(|worker| &worker.snapshot);
        let (events, groups) =
            (snapshots().map(|it| it.events).sum::<u64>(), snapshots().map(|it| it.groups).sum::<usize>());
        let left_out = snapshots().map(|it| it.groups_left_out).sum::<usize>();
        self.plain("weirstat_result_events", "Events in this replica's groups of the window on show.", events as f64);
        self.plain("weirstat_result_groups", "This replica's groups in the window on show.", groups as f64);
        self.plain("weirstat_result_groups_left_out", "Those of them that `labels` has no room for.", left_out as f64);
        for gauge in snapshots().flat_map(|it| &it.gauges) {
            let own = [("name", &*gauge.name), ("bound", gauge.bound)]
                .into_iter()
                .chain(gauge.key.as_deref().map(|key| ("key", key)));
            let help = "A figure of the newest closed window, or of the running result while there is none.";
            self.labelled("weirstat_result", help, &own.collect::<Vec<_>>(), &gauge.group, gauge.value);
        }
    }
}

/// All metrics, in Prometheus's text format.
pub fn scrape(jobs: &[Watched]) -> String {
    let (mut families, now) = (Families::default(), time::now());
    for Watched { job, monitors } in jobs {
        let workers: Vec<_> = monitors.iter().map(|monitor| monitor.status().clone()).collect();
        let mut tally = Tally::default();
        workers
            .iter()
            .map(|worker| worker.tally.clone())
            .chain([Tally::default()])
            .for_each(|part| tally.add(part, now));
        let mut series = Series { families: &mut families, job, group_names: labels::group_names(job) };
        series.counts(&tally);
        series.health(&workers, now);
        series.load(&workers);
        if job.emits_results() {
            series.results(&workers);
        }
    }
    // The default registry has the process's own CPU time and memory.
    let all: Vec<_> = families.0.into_iter().map(family).chain(prometheus::gather()).collect();
    prometheus::TextEncoder::new().encode_to_string(&all).expect("no family is empty")
}

fn family((name, (help, series)): (&str, (&str, BTreeMap<Labels, f64>))) -> MetricFamily {
    let is_counter = name.ends_with("_total");
    let pair = |(name, value)| {
        let mut pair = LabelPair::default();
        pair.set_name(name);
        pair.set_value(value);
        pair
    };
    let metric = |(labels, value): (Labels, f64)| {
        let (mut metric, mut counter, mut gauge) = (Metric::default(), Counter::default(), Gauge::default());
        counter.set_value(value);
        gauge.set_value(value);
        metric.set_label(labels.into_iter().map(pair).collect());
        if is_counter {
            metric.set_counter(counter)
        } else {
            metric.set_gauge(gauge)
        }
        metric
    };
    let mut family = MetricFamily::default();
    family.set_name(name.to_owned());
    family.set_help(help.to_owned());
    family.set_field_type(if is_counter { MetricType::COUNTER } else { MetricType::GAUGE });
    family.set_metric(series.into_iter().map(metric).collect());
    family
}
