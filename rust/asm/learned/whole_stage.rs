//! A stage of the cascade that sees the whole object.
//!
//! It maps the descriptors of a few dozen sites, the present shape and its tilt in the image to a
//! move along the prior's leading modes.

use ndarray::{Array1, Array2, Axis, aview1, s};

use super::descriptor::Descriptor;
use super::examples::Trial;
use super::matrix::Matrix;
use super::prior::{Prior, RIGID, spread_out};
use super::record::recorded;
use super::ridge::ridge;
use super::search::Search;
use crate::asm::Point;
use crate::image::LANES;
use crate::rng::Rng;
use crate::{Result, Runtime, ensure};

const SITES: usize = 2 * LANES;
const MODES: usize = 2 * LANES;
const PENALTY: f64 = 2.5;
/// The spread of the shape's coefficients, and that of a tilt of 1, relative to the descriptors'.
const SHAPE_GAIN: f64 = 0.7;
const TILT_GAIN: f64 = 1.5;
/// The share of the trials that make only a part of their step.
const HELD_BACK: f64 = 0.25;

pub struct WholeStage {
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
    pub fn learn(
        descriptor: Descriptor,
        trials: &[Trial],
        searches: &mut [Search],
        rng: &mut Rng,
        runtime: &Runtime,
    ) -> Result<Self> {
        let prior = searches[0].prior;
        let modes = prior.modes().min(MODES);
        let sites = choose_sites(&prior.mean, descriptor.cell);
        let some = runtime.map(searches.iter().step_by(8), 1e4, |search| {
            Ok(describe(&descriptor, &sites, search).0)
        })?;
        let some =
            Array2::from_shape_vec((some.len(), some[0].len()), some.concat()).expect("sized");
        let spread = f64::from(some.var_axis(Axis(0), 0.0).sum()).sqrt();
        let shape_spread = f64::from(prior.variances.slice(s![RIGID..]).sum() + 1e-9).sqrt();
        let stage = Self {
            descriptor,
            sites,
            gains: [SHAPE_GAIN * spread / shape_spread, TILT_GAIN * spread],
            usual: some.sum_axis(Axis(0)) / some.nrows() as f32,
            weights: Matrix::rounded(Array2::zeros((0, 0)).view()),
            bias: Array1::zeros(modes),
        };

        let mut features = Array2::zeros((trials.len(), stage.inputs()));
        let rows = features.outer_iter_mut().zip(trials.iter().zip(&*searches));
        let targets = runtime.map(rows, 1e4, |(mut row, (trial, search))| {
            row.assign(&aview1(&stage.features(search)));
            Ok(prior.project(&trial.goal(search), &search.shape, modes))
        })?;
        let targets =
            Array2::from_shape_vec((trials.len(), modes), targets.concat()).expect("sized");
        let map = ridge(features, targets.view(), PENALTY, runtime)?;
        // The map does better on its own trials than it will on new images. Some are held back, so
        // that the next stages learn to make up for a poor step.
        for (search, step) in searches.iter_mut().zip(map.fitted.outer_iter()) {
            let share = if rng.uniform() < HELD_BACK { rng.uniform() as f32 } else { 1.0 };
            search.deform(&(&step * share).to_vec());
        }
        Ok(Self { weights: Matrix::rounded(map.weights.view()), bias: map.bias, ..stage })
    }

    pub fn check(&self, prior: &Prior) -> Result<()> {
        self.descriptor.check()?;
        let (width, modes) = (self.sites.len() * self.descriptor.len(), self.bias.len());
        let sound = self.sites.len().is_multiple_of(LANES)
            && self.sites.as_flattened().iter().all(|&landmark| landmark < prior.mean.len())
            && (RIGID..=prior.modes()).contains(&modes)
            && self.usual.len() == width
            && self.weights.dim() == (self.inputs(), modes);
        ensure!(sound, "the parts of a whole-shape stage do not agree");
        Ok(())
    }

    /// The number of features: the descriptors, the shape's free coefficients, and its tilt.
    fn inputs(&self) -> usize {
        self.usual.len() + self.bias.len() - RIGID + 1
    }

    fn features(&self, search: &Search) -> Vec<f32> {
        let Search { prior, frame, shape, .. } = search;
        let (mut features, inside) = describe(&self.descriptor, &self.sites, search);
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

    pub fn run(&self, search: &mut Search) {
        let mut step = vec![0.0; self.bias.len()];
        self.weights.apply(&self.features(search), &mut step);
        step.iter_mut().zip(&self.bias).for_each(|(step, bias)| *step += bias);
        search.deform(&step);
    }
}

/// The descriptors of the sites in one list, and whether each site lies on the image.
fn describe(
    descriptor: &Descriptor,
    sites: &[[usize; 2]],
    search: &Search,
) -> (Vec<f32>, Vec<bool>) {
    let Search { view, frame, shape, .. } = search;
    let points: Vec<_> = sites.iter().map(|&[a, b]| (shape[a] + shape[b]) * 0.5).collect();
    let (values, inside) = descriptor.describe(view, *frame, &points);
    (values.into_flattened(), inside)
}

/// Well-separated landmarks and, where those are few, points between them.
fn choose_sites(mean: &[Point], cell: f64) -> Vec<[usize; 2]> {
    let landmarks = spread_out(mean, &[], SITES, 0.5 * cell);
    let taken: Vec<_> = landmarks.iter().map(|&landmark| mean[landmark]).collect();
    let pairs: Vec<_> =
        landmarks.iter().flat_map(|&a| landmarks.iter().map(move |&b| [a, b])).collect();
    let middles: Vec<_> = pairs.iter().map(|&[a, b]| (mean[a] + mean[b]) * 0.5).collect();
    let between = spread_out(&middles, &taken, SITES - taken.len(), 0.5 * cell);
    let mut sites: Vec<_> = landmarks.iter().map(|&landmark| [landmark; 2]).collect();
    sites.extend(between.into_iter().map(|pair| pairs[pair]));
    sites.iter().copied().cycle().take(sites.len().next_multiple_of(LANES)).collect()
}
