//! How many starts a search gets, and of which kinds.
//!
//! Work is counted in estimated nanoseconds and never by the clock, so that a seed always gives the
//! same result. The `mixture` bench shows the costs.

use std::ops::Range;

use super::climb::Summit;
use super::pass::row_cost;
use super::{Covariance, Method};

/// The starts, in turn, unless the user names a method.
const TURNS: [Turn; 13] = [
    Turn::Fresh(Method::KMeans),
    Turn::Within,
    Turn::Relocate,
    Turn::Rescaled(Method::KMeans),
    Turn::Bud,
    Turn::Fresh(Method::Rows),
    Turn::Bud,
    Turn::Fresh(Method::Spread),
    Turn::Bud,
    Turn::Relocate,
    Turn::Bud,
    Turn::Rescaled(Method::Rows),
    Turn::Bud,
];
/// Optima whose mean log-likelihoods are this close count as one.
pub const SAME: f64 = 2e-4;
const MAX_STARTS: usize = 128;
/// If fewer starts than this are affordable, the first is made with more care.
const FEW_STARTS: f64 = 16.0;
/// The search ends early once this many starts have met on the best optimum: few where hardly a
/// row lies between components, and more where they overlap, which makes for many optima.
const CONFIRMATIONS: Range<f64> = 3.0..12.0;
const PER_AMBIGUITY: f64 = 200.0;
/// So do few rows: this is for each coordinate of the means, over the rows.
const PER_FREEDOM: f64 = 40.0;
/// Two optima this close are also a sign of many.
const CLOSE: f64 = 0.1;
/// Starts that cost less than this need more confirmations in proportion, and none is given up.
const TRIFLE: f64 = 100e3;
/// Making and judging a start costs about this many iterations.
const START: f64 = 5.0;

/// About the nanoseconds of one accelerated iteration.
pub fn iteration_cost(covariance: Covariance, count: usize, dim: usize, rows: usize) -> f64 {
    let algebra = covariance.groups(count) as f64 * covariance.algebra_cost(dim);
    800.0 + 150.0 * count as f64 + 4.0 * algebra + rows as f64 * row_cost(covariance, count, dim)
}

/// A kind of start. The last three learn from the best mixture so far.
#[derive(Clone, Copy)]
pub enum Turn {
    Fresh(Method),
    Thorough,
    /// A thorough k-means in a guess at the scales within the clusters.
    Within,
    Rescaled(Method),
    Relocate,
    Bud,
}

pub struct Effort {
    /// The number of starts, if the user gives it.
    starts: Option<usize>,
    /// Whether the `Within` start differs from the first, so that no search may do without it.
    pub needs_within: bool,
    iteration: f64,
    pairs: f64,
    budget: f64,
    done: usize,
    spent: f64,
    /// The starts that have reached the best optimum, and how many should.
    confirmed: f64,
    needed: f64,
}

impl Effort {
    /// An `iteration` costs so much on the sample, and `whole` on the data, which have so many
    /// `pairs` of a row and a component. The budget is many iterations while nobody would notice
    /// them, and a few once they are slow.
    pub fn new(starts: Option<usize>, iteration: f64, whole: f64, pairs: usize) -> Self {
        let budget = 3e6 + (150.0 * pairs as f64).min(10e6) + (3.0 * whole).min(3e9);
        let needed = CONFIRMATIONS.end;
        Self {
            starts,
            needs_within: false,
            iteration,
            pairs: pairs as f64,
            budget,
            done: 0,
            spent: 0.0,
            confirmed: 0.0,
            needed,
        }
    }

    /// About the nanoseconds of a usual start and its climb.
    pub fn start_cost(&self) -> f64 {
        (START + 15.0) * self.iteration
    }

    pub fn is_trifle(&self) -> bool {
        self.start_cost() < TRIFLE
    }

    pub fn turn(&self, index: usize) -> Turn {
        let is_scarce = self.budget < FEW_STARTS * self.start_cost();
        match TURNS[index % TURNS.len()] {
            _ if index == 0 && is_scarce => Turn::Thorough,
            Turn::Within if !self.needs_within => Turn::Relocate,
            turn => turn,
        }
    }

    /// The numbers of the next starts, unless the search is over.
    pub fn next_round(&mut self) -> Option<Range<usize>> {
        let needed = self.needed * (TRIFLE / self.start_cost()).max(1.0);
        let affordable = ((self.budget - self.spent) / self.start_cost()).round() as usize;
        let size = match self.starts {
            _ if self.done == 0 => 1,
            Some(starts) => self.done.min(8).min(starts - self.done),
            None if self.done == 1 && self.needs_within => affordable.clamp(1, 2),
            None if self.confirmed >= needed || self.done >= MAX_STARTS => 0,
            None => affordable.min(if self.done < 5 { 2 } else { 4 }),
        };
        self.done += size;
        (size > 0).then_some(self.done - size..self.done)
    }

    /// A start has ended `lead` above the best before it.
    pub fn record(&mut self, summit: &Summit, lead: f64) {
        self.spent += self.iteration * (START + summit.history.len() as f64);
        if lead > SAME {
            let freedom = (summit.mixture.means.len() * summit.mixture.count()) as f64 / self.pairs;
            let needed =
                CONFIRMATIONS.start + PER_AMBIGUITY * summit.ambiguity + PER_FREEDOM * freedom;
            (self.confirmed, self.needed) = (0.0, needed.floor().min(CONFIRMATIONS.end));
        }
        if (SAME..CLOSE).contains(&lead.abs()) {
            self.needed = CONFIRMATIONS.end;
        }
        self.confirmed += f64::from(lead > -SAME);
    }
}
