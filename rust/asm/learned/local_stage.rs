//! A stage of the cascade that looks at each landmark alone.
//!
//! Each has a map from its own descriptor to its own move, and the prior joins their answers.

use ndarray::Array2;

use super::descriptor::Descriptor;
use super::examples::Trial;
use super::matrix::{Table, lane_products};
use super::prior::{Prior, Proposal};
use super::record::recorded;
use super::ridge::ridge;
use super::search::Search;
use crate::asm::Point;
use crate::image::{LANES, Lanes};
use crate::{Result, Runtime, ensure};

pub struct LocalStage {
    descriptor: Descriptor,
    /// The weights of the move in x, its bias, and then the same for y.
    weights: Table,
    /// The inverse covariance of each landmark's answer, as `[xx, xy, yy]`.
    precisions: Array2<f32>,
    /// Steps of the prior's solver.
    steps: usize,
}
recorded!(LocalStage { descriptor, weights, precisions, steps });

impl LocalStage {
    /// Learns the stage, and moves the searches by it.
    pub fn learn(
        descriptor: Descriptor,
        trials: &[Trial],
        searches: &mut [Search],
        runtime: &Runtime,
    ) -> Result<Self> {
        let (landmarks, length) = (searches[0].shape.len(), descriptor.len());
        let goals: Vec<_> =
            trials.iter().zip(&*searches).map(|(trial, search)| trial.goal(search)).collect();
        let (mut weights, mut precisions) = (Vec::new(), Vec::new());
        let mut answers = vec![Vec::with_capacity(landmarks); trials.len()];
        // One group of landmarks at a time, since all descriptors of all trials can be large.
        for first in (0..landmarks).step_by(LANES) {
            let group = first..landmarks.min(first + LANES);
            let seen = runtime.map(&*searches, 30.0 * length as f64, |search| {
                Ok(descriptor.describe(&search.view, search.frame, &search.shape[group.clone()]))
            })?;
            let mut features = vec![Vec::with_capacity(trials.len() * length); group.len()];
            let mut targets = vec![Vec::new(); group.len()];
            for (trial, (values, inside)) in seen.iter().enumerate() {
                for (lane, landmark) in group.clone().enumerate() {
                    if inside[lane] && trials[trial].example.marked[landmark] {
                        features[lane].extend(values.iter().map(|value| value[lane]));
                        let gap = goals[trial][landmark] - searches[trial].shape[landmark];
                        targets[lane].push([gap.re as f32, gap.im as f32]);
                    }
                }
            }
            let cost = (trials.len() * length * length) as f64 * 0.03;
            let maps =
                runtime.map(features.into_iter().zip(targets), cost, |(features, targets)| {
                    let features =
                        Array2::from_shape_vec((targets.len(), length), features).expect("sized");
                    let targets = Array2::from(targets);
                    let map = ridge(features, targets.view(), 2.0, runtime)?;
                    let axis = |axis| map.weights.column(axis).into_iter().chain([&map.bias[axis]]);
                    Ok((
                        axis(0).chain(axis(1)).copied().collect(),
                        precision(targets - &map.fitted, descriptor.cell),
                    ))
                })?;
            let (own_weights, own_precisions): (Vec<Vec<f32>>, Vec<_>) = maps.into_iter().unzip();
            let table = Table::new(&own_weights);
            for (answers, (values, inside)) in answers.iter_mut().zip(seen) {
                answers.extend(moves(&table, &values).into_iter().zip(inside));
            }
            weights.extend(own_weights);
            precisions.extend(own_precisions);
        }
        let stage = Self {
            descriptor,
            weights: Table::new(&weights),
            precisions: precisions.into(),
            steps: 8,
        };
        runtime.for_each(
            searches.iter_mut().zip(answers),
            150.0 * landmarks as f64,
            |(search, answers)| {
                stage.follow(search, answers.into_iter());
                Ok(())
            },
        )?;
        Ok(stage)
    }

    pub fn check(&self, prior: &Prior) -> Result<()> {
        self.descriptor.check()?;
        let sound = self.weights.holds(prior.mean.len(), 2 * (self.descriptor.len() + 1))
            && self.precisions.dim() == (prior.mean.len(), 3)
            && self.steps <= 1000;
        ensure!(sound, "the parts of a local stage do not agree");
        Ok(())
    }

    pub fn run(&self, search: &mut Search) {
        let (values, inside) = self.descriptor.describe(&search.view, search.frame, &search.shape);
        self.follow(search, moves(&self.weights, &values).into_iter().zip(inside));
    }

    /// `answers` holds each landmark's move, and whether the image shows the landmark.
    fn follow(&self, search: &mut Search, answers: impl Iterator<Item = (Point, bool)>) {
        let precisions = self.precisions.as_slice().expect("in standard order").as_chunks().0;
        let propose =
            |(((step, inside), point), precision): (((Point, bool), &Point), &[f32; 3])| {
                if inside {
                    Proposal { point: point + step, precision: *precision }
                } else {
                    Proposal { point: *point, precision: precision.map(|entry| entry * 0.01) }
                }
            };
        let proposals: Vec<_> = answers.zip(&search.shape).zip(precisions).map(propose).collect();
        search.follow(&proposals, [], usize::MAX, self.steps);
    }
}

/// Each lane's weights applied to its descriptor.
fn moves(weights: &Table, values: &[Lanes]) -> Vec<Point> {
    let mut moves = Vec::new();
    for (group, weights) in weights.groups().enumerate() {
        let length = weights.len() / 2 - 1;
        let [x, y] = [0, length + 1].map(|first| {
            let sums = lane_products(&weights[first..], &values[group * length..][..length]);
            weights[first + length].into_iter().zip(sums).map(|(bias, sum)| f64::from(bias + sum))
        });
        moves.extend(x.zip(y).map(|(x, y)| Point::new(x, y)));
    }
    moves
}

/// The inverse covariance of a landmark's misses in training, widened: new images are harder, and
/// neighbours err together. A landmark that was never seen gets next to none.
fn precision(misses: Array2<f32>, cell: f64) -> [f32; 3] {
    let count = misses.nrows() as f32;
    let floor = if count > 0.0 { (0.02 * cell as f32).powi(2) } else { 1.0 };
    let moment = |a, b| 2.5 * misses.column(a).dot(&misses.column(b)) / count.max(1.0);
    let (middle, skew, shear) =
        (moment(0, 0).midpoint(moment(1, 1)), (moment(0, 0) - moment(1, 1)) / 2.0, moment(0, 1));
    let radius = skew.hypot(shear).max(f32::MIN_POSITIVE);
    let (short, long) = ((middle - radius).max(0.0) + floor, middle + radius + floor);
    // Along a plain edge the map can only answer "stay", which is no evidence at all.
    let long = long * (long / short / 3.0).clamp(1.0, 20.0);
    let (mean, half) = (long.recip().midpoint(short.recip()), (long.recip() - short.recip()) / 2.0);
    [mean + half * (skew / radius), half * (shear / radius), mean - half * (skew / radius)]
}
