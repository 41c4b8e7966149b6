//! The size of a join of several inputs, and a sum and an average over its rows, without making them.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use weirstat_service::{CONFIDENCE, Estimate, Event, Expr, Map, Reject, Share, Sum, Summary, Weighing, Weight};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::ams::outwards;
use crate::plan::Plan;
use crate::relation::{Relation, exact_keys};

/// By Chebyshev, an estimate is off by the root of this times its variance under 5% of the time, with some room for
/// the variance being an estimate too.
const VARIANCES: f64 = 22.0;
const ANYTHING: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);

pub struct Join {
    pub plan: Plan,
    pub weights: Vec<Weight>,
    /// With the input that it is of.
    pub sum: Option<(usize, Expr)>,
    pub counters: usize,
    pub error: Share,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Synopsis {
    /// One for each input, once there has been an event.
    inputs: Vec<Relation>,
    /// The summed input again: weighted by its values, and without the records that have none.
    values: Relation,
    valued: Relation,
    /// The least and the greatest value.
    range: Option<(f64, f64)>,
    /// If so, little is certain.
    has_negative_weight: bool,
}

impl Synopsis {
    fn widen(&mut self, (least, most): (f64, f64)) {
        self.range = Some(self.range.map_or((least, most), |range| (range.0.min(least), range.1.max(most))));
    }
}

#[derive(Serialize)]
struct Answer {
    join_size: Estimate,
    #[serde(skip_serializing_if = "Option::is_none")]
    sum: Option<Estimate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    avg: Option<Estimate>,
}

/// The total over a join's rows of the product of their members' weights.
#[derive(Clone, Copy)]
enum Total {
    Exact(Sum),
    Sketched { estimate: f64, margin: f64 },
}

impl Total {
    fn estimate_and_margin(self) -> (f64, f64) {
        match self {
            Self::Exact(sum) => (sum.to_f64(), 0.0),
            Self::Sketched { estimate, margin } => (estimate, margin),
        }
    }

    fn within(self, certain: (f64, f64)) -> Estimate {
        match self {
            Self::Exact(sum) => Estimate::exact(sum),
            Self::Sketched { estimate, margin } => {
                let [lower, estimate, upper] = clamp([estimate - margin, estimate, estimate + margin], certain);
                outwards(lower, estimate, upper)
            }
        }
    }
}

/// What has overflowed is not a number, and stays so.
fn clamp(figures: [f64; 3], (least, most): (f64, f64)) -> [f64; 3] {
    figures.map(|figure| if figure.is_nan() { figure } else { figure.max(least).min(most) })
}

/// Both totals' margins are widened to fail half as often, so that together they hold as often as one.
fn average(sum: Total, rows: Total, range: (f64, f64)) -> Estimate {
    if let (Total::Exact(sum), Total::Exact(rows)) = (sum, rows) {
        return Estimate::exact(sum.to_f64() / rows.to_f64());
    }
    let [(sum, sum_margin), (rows, rows_margin)] = [sum, rows].map(Total::estimate_and_margin);
    let ends = |middle: f64, margin: f64| [-1.0, 1.0].map(|side| middle + side * margin * std::f64::consts::SQRT_2);
    let (sums, [fewest, most]) = (ends(sum, sum_margin), ends(rows, rows_margin));
    let ratios = || sums.into_iter().flat_map(|sum| [sum / fewest, sum / most]);
    let (lower, upper) = match fewest > 0.0 || most < 0.0 {
        true => (ratios().fold(f64::NAN, f64::min), ratios().fold(f64::NAN, f64::max)),
        false => ANYTHING,
    };
    let [lower, estimate, upper] = clamp([lower, sum / rows, upper], range);
    Estimate::between(lower, estimate, upper)
}

impl Join {
    /// For each key of the link from `input` to `toward`, the total of the join of all inputs on this side of it.
    fn totals_by_key(&self, relations: &[&Relation], input: usize, toward: Option<usize>) -> Map<u64, Sum> {
        let beyond = |to| (Some(to) != toward).then(|| self.totals_by_key(relations, to, Some(input)));
        let branches: Vec<_> = self.plan.0[input].iter().map(|link| beyond(link.to)).collect();
        let mut totals = Map::<u64, Sum>::default();
        for (hashes, weight) in &relations[input].exact {
            let (mut key, mut rows) = (0, *weight);
            for (hash, branch) in hashes.iter().zip(&branches) {
                match branch {
                    Some(branch) => rows = rows * branch.get(hash).copied().unwrap_or_default(),
                    None => key = *hash,
                }
            }
            *totals.entry(key).or_default() += rows;
        }
        totals
    }

    /// The join's total with each of `stand_ins` in turn for the relation of `input`.
    fn totals(&self, inputs: &[Relation], input: usize, stand_ins: &[&Relation]) -> Vec<Total> {
        let mut others = None;
        let total = |stand_in: &&Relation| {
            let relations: Vec<_> =
                inputs.iter().enumerate().map(|(at, own)| if at == input { *stand_in } else { own }).collect();
            if relations.iter().any(|relation| relation.is_empty()) {
                return Total::Exact(Sum::ZERO);
            }
            if relations.iter().all(|relation| relation.is_exact()) {
                return Total::Exact(self.totals_by_key(&relations, 0, None).into_values().sum());
            }
            let others = others.get_or_insert_with(|| {
                let mut product = vec![1.0; self.counters];
                (0..inputs.len()).filter(|at| *at != input).for_each(|at| inputs[at].multiply(&mut product));
                product
            });
            let (mut estimates, count) = (others.clone(), self.counters as f64);
            stand_in.multiply(&mut estimates);
            let estimate = estimates.iter().map(|one| Sum::from(*one)).sum::<Sum>().to_f64() / count;
            let variance = estimates.iter().map(|one| (one - estimate).powi(2)).sum::<f64>() / count / count;
            Total::Sketched { estimate, margin: (VARIANCES * variance).sqrt() }
        };
        stand_ins.iter().map(total).collect()
    }
}

impl Summary for Join {
    type Synopsis = Synopsis;

    fn update(&self, synopsis: &mut Synopsis, event: &Event<'_>) -> Result<(), Reject> {
        let (input, links) = (event.input, &self.plan.0[event.input]);
        let hashes = event.record.arena.alloc_slice_fill_copy(links.len(), 0);
        for (hash, link) in hashes.iter_mut().zip(links) {
            // A seed that both ends of the link share, and no other link has.
            *hash = (input.min(link.to) as u64) << 32 | input.max(link.to) as u64;
            for part in &link.key {
                let Some(text) = part.text(&event.record)? else { return Ok(()) };
                *hash = xxh3_64_with_seed(&xxh3_64(text.as_bytes()).to_le_bytes(), *hash);
            }
        }
        let Some(weight) = self.weights[input].signed(event)? else { return Ok(()) };
        if let Some((_, sum)) = self.sum.as_ref().filter(|(of, _)| *of == input)
            && let Some(value) = sum.number(&event.record)?
        {
            synopsis.values.update(hashes, weight * value.into(), self.counters);
            synopsis.valued.update(hashes, weight, self.counters);
            synopsis.widen((value.to_f64(), value.to_f64()));
        }
        synopsis.has_negative_weight |= weight < Sum::ZERO;
        synopsis.inputs.resize_with(self.weights.len(), Relation::default);
        synopsis.inputs[input].update(hashes, weight, self.counters);
        Ok(())
    }

    fn merge(&self, synopsis: &mut Synopsis, other: &Synopsis) {
        synopsis.inputs.resize_with(self.weights.len(), Relation::default);
        synopsis.inputs.iter_mut().zip(&other.inputs).for_each(|(own, other)| own.merge(other, self.counters));
        synopsis.values.merge(&other.values, self.counters);
        synopsis.valued.merge(&other.valued, self.counters);
        other.range.into_iter().for_each(|range| synopsis.widen(range));
        synopsis.has_negative_weight |= other.has_negative_weight;
    }

    fn answer(&self, synopsis: &Synopsis) -> impl Serialize {
        let none = vec![Relation::default(); self.weights.len()];
        let inputs = if synopsis.inputs.is_empty() { &none } else { &synopsis.inputs };
        let certain = |range| if synopsis.has_negative_weight { ANYTHING } else { range };
        let all_pairings: f64 = inputs.iter().map(|relation| relation.total.to_f64()).product();
        let join_size = |total: Total| total.within(certain((0.0, all_pairings)));
        let Some((summed, _)) = self.sum else {
            return Answer { join_size: join_size(self.totals(inputs, 0, &[&inputs[0]])[0]), sum: None, avg: None };
        };
        let totals = self.totals(inputs, summed, &[&inputs[summed], &synopsis.values, &synopsis.valued]);
        let (least, most) = synopsis.range.unwrap_or_default();
        Answer {
            join_size: join_size(totals[0]),
            sum: Some(totals[1].within(certain((least.min(0.0) * all_pairings, most.max(0.0) * all_pairings)))),
            avg: Some(average(totals[1], totals[2], certain((least, most)))),
        }
    }

    #[inline]
    fn heap_bytes(&self, synopsis: &Synopsis) -> usize {
        let keys = self.sum.as_ref().map_or(0, |(input, _)| self.plan.0[*input].len());
        let inputs = synopsis.inputs.iter().zip(&self.plan.0);
        inputs.map(|(relation, links)| size_of::<Relation>() + relation.heap_bytes(links.len())).sum::<usize>()
            + synopsis.values.heap_bytes(keys)
            + synopsis.valued.heap_bytes(keys)
    }

    fn full_bytes(&self) -> usize {
        (self.weights.len() + if self.sum.is_some() { 2 } else { 0 }) * self.counters * size_of::<f64>()
    }

    fn accuracy(&self) -> String {
        let (exact, error) = (exact_keys(self.counters), self.error.percent());
        format!(
            "exact up to {exact} combinations of keys in each input, then bounds at 95% confidence, which are usually \
             within {error} of the root of the product of the inputs' second moments"
        )
    }

    /// Sketches of fractions differ by their rounding, which is far less than their bounds' width.
    fn agree(&self, one: &Json, other: &Json) -> bool {
        let alike = |(name, one): (&String, &Json)| {
            let figures = |answer: &Json| ["lower", "estimate", "upper"].map(|bound| answer[bound].as_f64());
            let (ones, others) = (figures(one), figures(&other[name]));
            let scale = ones.iter().flatten().fold(0.0, |scale, figure| figure.abs().max(scale));
            // Bounds are rounded outwards if the estimate happens to be whole.
            let slack = 1e-9 * scale + if one["confidence"] == CONFIDENCE && name != "avg" { 1.0 } else { 0.0 };
            ones.iter().zip(others).all(|(a, b)| a.zip(b).map_or(*a == b, |(a, b)| (a - b).abs() <= slack))
        };
        one.as_object().is_some_and(|estimates| estimates.iter().all(alike))
    }

    fn allows(&self, weighing: Weighing) -> bool {
        weighing == Weighing::Retraction
    }
}
