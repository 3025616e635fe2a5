//! The cascade: a chain of linear maps from gradient descriptors to moves of the shape.
//!
//! It is the supervised descent method (Xiong and De la Torre, 2013). The first stages see the
//! whole object and move it along the prior's modes. The last ones look at each landmark alone,
//! which needs far fewer images to learn, and let the prior join their answers.

use ndarray::{Array1, Array2, Axis, s};

use super::descriptor::Descriptor;
use super::examples::{Example, Trial};
use super::matrix::{Matrix, Table, lane_products};
use super::prior::{Prior, Proposal, RIGID, spread_out};
use super::record::recorded;
use super::ridge::ridge;
use super::search::Search;
use crate::asm::Point;
use crate::image::{LANES, Lanes};
use crate::rng::Rng;
use crate::{Result, Runtime, ensure};

pub struct Cascade {
    whole: Vec<WholeStage>,
    local: Vec<LocalStage>,
}
recorded!(Cascade { whole, local });

/// The finest and the coarsest cell, as shares of the diagonal.
pub fn cells() -> (Vec<f64>, Vec<f64>) {
    (vec![90.0, 65.0, 45.0, 30.0], vec![32.0, 20.0, 12.0])
}

impl Cascade {
    pub fn learn(
        examples: &[Example],
        prior: &Prior,
        pixel: f64,
        rng: &mut Rng,
        runtime: &Runtime,
    ) -> Result<Self> {
        let count = (32 * examples.len()).clamp(960, 2000);
        let trials = Trial::draw(examples, count, 0.055, rng);
        let mut searches: Vec<_> = trials.iter().map(|trial| trial.search(prior, 1.0)).collect();
        let mut cascade = Self { whole: Vec::new(), local: Vec::new() };
        let (whole, local) = cells();
        let report = |cascade: &Self, searches: &[Search]| {
            let errors =
                trials.iter().zip(searches).filter_map(|(trial, s)| trial.errors(s).mean());
            let (done, error) = (cascade.whole.len() + cascade.local.len(), errors.sum::<f64>());
            runtime.report(done, whole.len() + local.len(), 100.0 * error / count as f64)
        };
        for (search, trial) in searches.iter_mut().zip(&trials) {
            search.view.clutter = Some(&trial.clutter);
        }
        for cell in &whole {
            let descriptor = Descriptor::new(cell / 1000.0, 3, 0.6).no_finer_than(pixel);
            cascade.whole.push(WholeStage::learn(
                descriptor,
                &trials,
                &mut searches,
                rng,
                runtime,
            )?);
            report(&cascade, &searches)?;
        }
        // Clutter would blur the fine detail that the local stages live on.
        searches.iter_mut().for_each(|search| search.view.clutter = None);
        for cell in &local {
            let descriptor = Descriptor::new(cell / 1000.0, 4, 0.3).no_finer_than(pixel);
            cascade.local.push(LocalStage::learn(descriptor, &trials, &mut searches, runtime)?);
            report(&cascade, &searches)?;
        }
        Ok(cascade)
    }

    pub fn check(&self, prior: &Prior) -> Result<()> {
        self.whole.iter().try_for_each(|stage| stage.check(prior))?;
        self.local.iter().try_for_each(|stage| stage.check(prior))
    }

    pub fn run(&self, search: &mut Search) {
        self.whole.iter().for_each(|stage| stage.run(search));
        self.local.iter().for_each(|stage| stage.run(search));
    }
}

/// A map from all descriptors, the present shape and its tilt to a move along the leading modes.
struct WholeStage {
    descriptor: Descriptor,
    /// Each site lies midway between two landmarks, which are often one and the same.
    sites: Vec<[usize; 2]>,
    /// The factors of the shape's coefficients and of its tilt, which set their penalties.
    gains: [f64; 2],
    /// The mean descriptors. They are subtracted, so that a site outside the image can count as 0.
    usual: Array1<f32>,
    weights: Matrix,
    bias: Array1<f32>,
}
recorded!(WholeStage { descriptor, sites, gains, usual, weights, bias });

impl WholeStage {
    /// Learns the stage, and moves the searches by it.
    fn learn(
        descriptor: Descriptor,
        trials: &[Trial],
        searches: &mut [Search],
        rng: &mut Rng,
        runtime: &Runtime,
    ) -> Result<Self> {
        let prior = searches[0].prior;
        let modes = prior.modes().min(32);
        let sites = choose_sites(&prior.mean, descriptor.cell);
        let width = sites.len() * descriptor.len();
        let mut stage = Self {
            descriptor,
            sites,
            gains: [1.0; 2],
            usual: Array1::zeros(width),
            weights: Matrix::rounded(Array2::zeros((0, 0)).view()),
            bias: Array1::zeros(modes),
        };
        let cost = 3.0 * width as f64;
        let mut features = Array2::zeros((trials.len(), width + modes - RIGID + 1));
        let mut targets = Array2::zeros((trials.len(), modes));
        let rows = features.outer_iter_mut().zip(targets.outer_iter_mut());
        runtime.for_each(
            rows.zip(trials.iter().zip(&*searches)),
            cost,
            |((mut row, mut target), (trial, search))| {
                row.assign(&Array1::from(stage.features(search)));
                target.assign(&Array1::from(prior.project(
                    &trial.goal(search),
                    &search.shape,
                    modes,
                )));
                Ok(())
            },
        )?;

        let (mut seen, mut own) = features.view_mut().split_at(Axis(1), width);
        stage.usual = seen.sum_axis(Axis(0)) / trials.len() as f32;
        let mut square = 0.0;
        for mut row in seen.outer_iter_mut() {
            row.zip_mut_with(&stage.usual, |value, usual| {
                *value = if *value == 0.0 { 0.0 } else { *value - usual }
            });
            square += f64::from(row.dot(&row)) / trials.len() as f64;
        }
        let variance: f32 = prior.variances.iter().skip(RIGID).sum();
        stage.gains = [0.5 * (square / f64::from(variance + 1e-9)).sqrt(), 3.0 * square.sqrt()];
        own.slice_mut(s![.., ..-1]).mapv_inplace(|value| value * stage.gains[0] as f32);
        own.slice_mut(s![.., -1]).mapv_inplace(|value| value * stage.gains[1] as f32);

        let map = ridge(features, targets.view(), 3.0, runtime)?;
        // The map does better on its own trials than it will on new images. Some are held back, so
        // that the next stages learn to make up for a poor step.
        for (search, step) in searches.iter_mut().zip(map.fitted.outer_iter()) {
            let share = if rng.uniform() < 0.25 { rng.uniform() as f32 } else { 1.0 };
            search.deform(&(&step * share).to_vec());
        }
        Ok(Self { weights: Matrix::rounded(map.weights.view()), bias: map.bias, ..stage })
    }

    fn check(&self, prior: &Prior) -> Result<()> {
        self.descriptor.check()?;
        let (width, modes) = (self.sites.len() * self.descriptor.len(), self.bias.len());
        let sound = self.sites.len().is_multiple_of(LANES)
            && self.sites.as_flattened().iter().all(|&landmark| landmark < prior.mean.len())
            && (RIGID..=prior.modes()).contains(&modes)
            && self.usual.len() == width
            && self.weights.dim() == (width + modes - RIGID + 1, modes);
        ensure!(sound, "the parts of a whole-shape stage do not agree");
        Ok(())
    }

    fn features(&self, search: &Search) -> Vec<f32> {
        let Search { view, prior, frame, shape, .. } = search;
        let points: Vec<_> = self.sites.iter().map(|&[a, b]| (shape[a] + shape[b]) * 0.5).collect();
        let (values, inside) = self.descriptor.describe(view, *frame, &points);
        let mut features = values.into_flattened();
        let usual = self.usual.as_slice().expect("in standard order");
        features.iter_mut().zip(usual).for_each(|(value, usual)| *value -= usual);
        let length = self.descriptor.len();
        for site in (0..inside.len()).filter(|&site| !inside[site]) {
            let group = &mut features[site / LANES * length * LANES..][..length * LANES];
            group.iter_mut().skip(site % LANES).step_by(LANES).for_each(|value| *value = 0.0);
        }
        let coefficients = prior.project(shape, &prior.mean, self.bias.len());
        features.extend(coefficients[RIGID..].iter().map(|value| value * self.gains[0] as f32));
        let tilt = (frame.factor * search.upright.conj()).im / frame.scale();
        features.push((tilt * self.gains[1]) as f32);
        features
    }

    fn run(&self, search: &mut Search) {
        let mut step = vec![0.0; self.bias.len()];
        self.weights.apply(&self.features(search), &mut step);
        step.iter_mut().zip(&self.bias).for_each(|(step, bias)| *step += bias);
        search.deform(&step);
    }
}

/// Well-separated landmarks and, where those are few, points between them.
fn choose_sites(mean: &[Point], cell: f64) -> Vec<[usize; 2]> {
    let count = 32;
    let landmarks = spread_out(mean, &[], count, 0.5 * cell);
    let taken: Vec<_> = landmarks.iter().map(|&landmark| mean[landmark]).collect();
    let pairs: Vec<_> =
        landmarks.iter().flat_map(|&a| landmarks.iter().map(move |&b| [a, b])).collect();
    let middles: Vec<_> = pairs.iter().map(|&[a, b]| (mean[a] + mean[b]) * 0.5).collect();
    let between = spread_out(&middles, &taken, count - taken.len(), 0.5 * cell);
    let mut sites: Vec<_> = landmarks.iter().map(|&landmark| [landmark; 2]).collect();
    sites.extend(between.into_iter().map(|pair| pairs[pair]));
    sites.iter().copied().cycle().take(sites.len().next_multiple_of(LANES)).collect()
}

/// For each landmark, a map from its own descriptor to its own move.
struct LocalStage {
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
    fn learn(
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
        let steps = 12;
        let stage = Self {
            descriptor,
            weights: Table::new(&weights),
            precisions: precisions.into(),
            steps,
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

    fn check(&self, prior: &Prior) -> Result<()> {
        self.descriptor.check()?;
        let sound = self.weights.holds(prior.mean.len(), 2 * (self.descriptor.len() + 1))
            && self.precisions.dim() == (prior.mean.len(), 3)
            && self.steps <= 1000;
        ensure!(sound, "the parts of a local stage do not agree");
        Ok(())
    }

    fn run(&self, search: &mut Search) {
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
        search.follow(&proposals, &[], usize::MAX, self.steps);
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
    let widening = 3.0 / count.max(1.0);
    let floor = if count > 0.0 { (0.02 * cell as f32).powi(2) } else { 1.0 };
    let moment = |a, b| widening * misses.column(a).dot(&misses.column(b));
    let (xx, xy, yy) = (moment(0, 0) + floor, moment(0, 1), moment(1, 1) + floor);
    [yy, -xy, xx].map(|entry| entry / (xx * yy - xy * xy))
}
