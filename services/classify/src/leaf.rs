//! What a leaf knows of its records, and its two ways to guess: by their majority, and by naive Bayes.

use serde::{Deserialize, Serialize};

use crate::example::{Example, Feature};
use crate::gaussian::Gaussian;
use crate::room::{Need, Room, Size};

/// For each feature. Once there are this many, the rarest make way.
const MAX_CATEGORIES: usize = 2048;

/// A label's number, and how likely it is.
pub type Guess = (u32, f64);

#[derive(Serialize, Deserialize)]
pub struct Class {
    pub label: u32,
    /// Its records here, and its share of those that the parent had seen.
    pub weight: f64,
    pub seen: f64,
    /// By feature. Empty until it has been seen.
    pub numbers: Vec<Gaussian>,
}

#[derive(Serialize, Deserialize)]
pub struct Category {
    pub hash: u64,
    pub name: Box<str>,
    /// By the leaf's classes. Zeros at the end are left off.
    counts: Vec<f64>,
}

impl Category {
    #[inline]
    pub fn count(&self, class: usize) -> f64 {
        self.counts.get(class).copied().unwrap_or(0.0)
    }

    pub fn total(&self) -> f64 {
        self.counts.iter().sum()
    }

    /// Twice its own size allows for the spare capacity of its list.
    fn bytes(name: &str, counts: usize) -> usize {
        2 * size_of::<Self>() + name.len() + counts * size_of::<f64>()
    }
}

/// One feature over all classes. It may have both numbers and categories.
#[derive(Default, Serialize, Deserialize)]
pub struct Column {
    pub numbers: Gaussian,
    /// In the order of their hashes.
    pub categories: Vec<Category>,
}

impl Column {
    #[inline]
    fn find(&self, hash: u64) -> Result<usize, usize> {
        self.categories.binary_search_by_key(&hash, |category| category.hash)
    }
}

/// A class's likelihood is the root of `product` times e to the `exponent`. This form needs few logarithms.
#[derive(Clone, Copy)]
pub struct Score {
    product: f64,
    exponent: f64,
}

impl Score {
    #[inline]
    fn multiply(&mut self, factor: f64) {
        self.product *= factor;
        if !(1e-200..1e200).contains(&self.product) {
            self.settle();
        }
    }

    #[inline]
    fn settle(&mut self) {
        *self = Self { product: 1.0, exponent: self.exponent + self.product.ln() };
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Leaf {
    pub classes: Vec<Class>,
    /// Empty until it has seen a record.
    pub columns: Vec<Column>,
    pub seen: u64,
    /// What `seen` was when a split was last considered.
    pub reviewed: u64,
    /// How many more records naive Bayes has had right than the majority.
    bayes_lead: i64,
    pub heap_bytes: usize,
}

impl Leaf {
    /// A child of a split, with each label's expected weight.
    pub fn inheriting(weights: impl Iterator<Item = (u32, f64)>) -> Self {
        let class = |(label, weight)| Class { label, weight, seen: 0.0, numbers: Vec::new() };
        let classes: Vec<_> = weights.filter(|(_, weight)| *weight >= 0.5).map(class).collect();
        Self { heap_bytes: 2 * size_of_val(&*classes), classes, ..Self::default() }
    }

    pub fn weight(&self) -> f64 {
        self.classes.iter().map(|class| class.weight).sum()
    }

    #[inline]
    fn heaviest(&self) -> Option<&Class> {
        self.classes.iter().reduce(|best, class| if class.weight > best.weight { class } else { best })
    }

    pub fn majority(&self) -> Option<Guess> {
        self.heaviest().map(|class| (class.label, class.weight / self.weight()))
    }

    pub fn predict(&self, example: &Example<'_>, scores: &mut Vec<Score>) -> Option<Guess> {
        if self.bayes_lead < 0 {
            return self.majority();
        }
        let best = self.likeliest(example, scores)?;
        let odds = scores.iter().map(|score| ((score.exponent - scores[best].exponent) / 2.0).exp());
        Some((self.classes[best].label, 1.0 / odds.sum::<f64>()))
    }

    /// The class that naive Bayes chooses. It ignores what is missing, and categories that it has not met.
    #[inline]
    fn likeliest(&self, example: &Example<'_>, scores: &mut Vec<Score>) -> Option<usize> {
        scores.clear();
        scores.extend(self.classes.iter().map(|class| Score { product: class.weight * class.weight, exponent: 0.0 }));
        for (at, (feature, column)) in example.features.iter().zip(&self.columns).enumerate() {
            let classes = self.classes.iter().zip(scores.iter_mut());
            match *feature {
                Feature::Number(number) if column.numbers.scatter > 1e-200 => {
                    let variance = column.numbers.scatter / column.numbers.count;
                    for (class, score) in classes {
                        let own = class.numbers.get(at).filter(|own| own.count > 0.0).unwrap_or(&column.numbers);
                        // Half a record's worth of the feature's variance, so that no class has none.
                        let precision = (own.count - 0.5) / (own.scatter + 0.5 * variance);
                        score.exponent -= ((number - own.mean).powi(2) * precision).min(1e12);
                        score.multiply(precision * variance);
                    }
                }
                Feature::Category { hash, .. } => {
                    let Ok(found) = column.find(hash) else { continue };
                    let (category, kinds) = (&column.categories[found], column.categories.len() as f64);
                    for (place, (class, score)) in classes.enumerate() {
                        score.multiply(((category.count(place) + 1.0) / (class.seen + kinds)).powi(2));
                    }
                }
                _ => {}
            }
        }
        scores.iter_mut().for_each(Score::settle);
        (0..scores.len())
            .reduce(|best, class| if scores[class].exponent > scores[best].exponent { class } else { best })
    }

    /// Says whether it would predict this label, and notes which of its ways would.
    pub fn test(&mut self, example: &Example<'_>, label: u32, scores: &mut Vec<Score>) -> bool {
        let by_majority = self.heaviest().is_some_and(|class| class.label == label);
        if self.classes.len() < 2 {
            return by_majority;
        }
        let by_bayes = self.likeliest(example, scores).is_some_and(|class| self.classes[class].label == label);
        let is_right = if self.bayes_lead < 0 { by_majority } else { by_bayes };
        self.bayes_lead += i64::from(by_bayes) - i64::from(by_majority);
        is_right
    }

    /// Learns as much as there is room for. New categories are of this `need`.
    pub fn learn(&mut self, example: &Example<'_>, label: u32, room: &mut Room, need: Need) {
        let known = self.classes.iter().position(|class| class.label == label);
        let ready = known.filter(|&place| !self.classes[place].numbers.is_empty());
        let Some(place) = ready.or_else(|| self.admit(label, known, example.features.len(), room)) else { return };
        let class = &mut self.classes[place];
        (self.seen, class.seen, class.weight) = (self.seen + 1, class.seen + 1.0, class.weight + 1.0);
        for ((feature, column), own) in example.features.iter().zip(&mut self.columns).zip(&mut class.numbers) {
            match *feature {
                Feature::Missing => {}
                Feature::Number(number) => {
                    own.update(number);
                    column.numbers.update(number);
                }
                Feature::Category { hash, place: name } => {
                    let found = column.find(hash);
                    match found.ok().and_then(|at| column.categories[at].counts.get_mut(place)) {
                        Some(count) => *count += 1.0,
                        None => self.heap_bytes += count_first(column, hash, example.name(name), place, room, need),
                    }
                }
            }
        }
    }

    /// Makes ready for a class's first record, and gives its place.
    #[cold]
    fn admit(&mut self, label: u32, known: Option<usize>, features: usize, room: &mut Room) -> Option<usize> {
        let bytes = features * size_of::<Gaussian>()
            + (features - self.columns.len()) * size_of::<Column>()
            + known.map_or(2 * size_of::<Class>(), |_| 0);
        room.take(Size::bytes(bytes), Need::Essential).then(|| {
            self.heap_bytes += bytes;
            self.columns.reserve_exact(features - self.columns.len());
            self.columns.resize_with(features, Column::default);
            let place = known.unwrap_or(self.classes.len());
            self.classes.extend(known.is_none().then(|| Class { label, weight: 0.0, seen: 0.0, numbers: Vec::new() }));
            self.classes[place].numbers = vec![Gaussian::default(); features];
            place
        })
    }

    /// Drops the rarest quarter of each full list of categories, so that new ones get their chance.
    pub fn thin_out(&mut self, room: &mut Room) {
        for column in self.columns.iter_mut().filter(|column| column.categories.len() >= MAX_CATEGORIES) {
            column.categories.sort_by_cached_key(|category| std::cmp::Reverse(category.total() as u64));
            let dropped = column.categories.drain(MAX_CATEGORIES / 4 * 3..);
            let bytes = dropped.map(|category| Category::bytes(&category.name, category.counts.len())).sum();
            column.categories.sort_unstable_by_key(|category| category.hash);
            self.heap_bytes -= bytes;
            room.free(Size::bytes(bytes));
        }
    }
}

/// Counts a category that has no counter for this class, if there is room, and gives the bytes that it took.
#[cold]
fn count_first(column: &mut Column, hash: u64, name: &str, class: usize, room: &mut Room, need: Need) -> usize {
    let found = column.find(hash);
    let had = found.map_or(0, |at| Category::bytes(name, column.categories[at].counts.len()));
    let bytes = Category::bytes(name, class + 1) - had;
    if (found.is_err() && column.categories.len() >= MAX_CATEGORIES) || !room.take(Size::bytes(bytes), need) {
        return 0;
    }
    let at = found.unwrap_or_else(|at| {
        column.categories.insert(at, Category { hash, name: name.into(), counts: Vec::new() });
        at
    });
    let counts = &mut column.categories[at].counts;
    counts.reserve_exact(class + 1 - counts.len());
    counts.resize(class, 0.0);
    counts.push(1.0);
    bytes
}
