//! Extrapolation of EM steps.
//!
//! In coordinates where each component is a standard normal, scaled by the root of its weight, the
//! EM step is the gradient of the log-likelihood (Jamshidian and Jennrich 1997). L-BFGS learns the
//! curvature from successive steps, and so also estimates the gain that is left. The coordinates
//! move with the mixture, so nothing depends on units, and every step gives a valid mixture.

use std::collections::VecDeque;
use std::f64::consts::SQRT_2;

use super::triangle::{self, add_multiple, dot};
use super::{Covariance, Floor, Mixture};
use crate::{Result, Runtime};

/// While a step gains more than this, the components are still choosing their clusters.
const SETTLED: f64 = 3e-3;
/// The most that a parameter is extrapolated: one deviation, or a factor of e.
const STRIDE: f64 = 1.0;
/// Components of less weight are not extrapolated: the likelihood would not notice them stray.
const WEIGHTLESS: f64 = 1e-10;
/// Where the likelihood is flat or convex, steps grow by the inverse of this.
const DAMPING: f64 = 0.2;
/// In directions not yet explored the EM step is stretched, at most as far as is always stable.
const MAX_STRETCH: f64 = 2.0;
const MAX_MEMORIES: usize = 24;
/// Large models remember fewer steps, to stay near this many numbers.
const MAX_NUMBERS: usize = 1 << 19;

/// A step, and by how much the gradient fell along it.
#[derive(Clone)]
struct Memory {
    step: Vec<f64>,
    fall: Vec<f64>,
    curvature: f64,
}

#[derive(Clone, Default)]
pub struct Accelerator {
    memories: VecDeque<Memory>,
    /// The gradient at the current mixture, and the step being taken from it.
    last: Option<(Vec<f64>, Vec<f64>)>,
    /// The length of the last extrapolation, and the limit of the next.
    length: f64,
    radius: Option<f64>,
}

pub struct Proposal {
    /// The estimated gain in mean log-likelihood from here to the optimum.
    pub gain_left: f64,
    /// A mixture that should be better than the EM step's.
    pub leap: Option<Mixture>,
}

impl Accelerator {
    /// `update` is where EM goes from `current`.
    pub fn propose(
        &mut self,
        current: &Mixture,
        update: &Mixture,
        floor: &Floor,
        runtime: &Runtime,
    ) -> Result<Proposal> {
        let scales = scales(current);
        let mut gradient = difference(current, update, runtime)?;
        gradient.iter_mut().zip(&scales).for_each(|(entry, scale)| *entry *= scale);
        let plain_gain = 0.5 * dot(&gradient, &gradient);
        let last = self.last.take();
        if plain_gain > SETTLED || !plain_gain.is_finite() {
            return Ok(Proposal { gain_left: plain_gain, leap: None });
        }
        if let Some((before, step)) = last {
            self.learn(step, before, &gradient);
        }

        let mut extra = self.direction(&gradient);
        let gain_left = plain_gain.max(0.5 * dot(&extra, &gradient));
        add_multiple(&mut extra, -1.0, &gradient);
        let length = dot(&extra, &extra).sqrt();
        self.length = length.min(self.radius.unwrap_or(length));
        let (mut step, mut leap) = (gradient.clone(), None);
        if self.length > 0.0 {
            for ((step, extra), scale) in step.iter_mut().zip(&mut extra).zip(&scales) {
                let limit = if scale * scale < WEIGHTLESS { 0.0 } else { STRIDE * scale };
                *step += (*extra * self.length / length).clamp(-limit, limit);
                *extra = *step / scale;
            }
            leap =
                Some(advance(current, &extra, update, floor, runtime)?).filter(Mixture::is_valid);
        }
        self.last = Some((gradient, step));
        Ok(Proposal { gain_left, leap })
    }

    /// The leap was taken.
    pub fn succeed(&mut self) {
        self.radius = self.radius.map(|radius| radius.max(3.0 * self.length));
    }

    /// The leap lost likelihood, and the EM step was taken instead.
    pub fn fail(&mut self) {
        self.radius = Some(self.length / 3.0);
        if let Some((gradient, step)) = &mut self.last {
            step.clone_from(gradient);
        }
    }

    /// Keeps the curvature for a climb on other rows from the same distribution.
    pub fn carried_over(self) -> Self {
        Self { memories: self.memories, ..Self::default() }
    }

    fn learn(&mut self, step: Vec<f64>, before: Vec<f64>, gradient: &[f64]) {
        let mut fall = before.clone();
        add_multiple(&mut fall, -1.0, gradient);
        // Powell's damping, which keeps the curvature positive and so every direction uphill.
        let (slope, curvature) = (dot(&step, &before), dot(&step, &fall));
        if curvature < DAMPING * slope {
            let share = (1.0 - DAMPING) * slope / (slope - curvature);
            fall = before;
            add_multiple(&mut fall, -share, gradient);
        }
        let curvature = dot(&step, &fall);
        if curvature > 1e-30 {
            let room = (MAX_NUMBERS / step.len()).clamp(3, MAX_MEMORIES).min(2 * step.len());
            self.memories.truncate(room - 1);
            self.memories.push_front(Memory { step, fall, curvature });
        }
    }

    /// The two-loop recursion of L-BFGS. With no memories it gives the EM step.
    fn direction(&self, gradient: &[f64]) -> Vec<f64> {
        let (mut direction, mut shares) = (gradient.to_vec(), [0.0; MAX_MEMORIES]);
        for (memory, share) in self.memories.iter().zip(&mut shares) {
            *share = dot(&memory.step, &direction) / memory.curvature;
            add_multiple(&mut direction, -*share, &memory.fall);
        }
        if let Some(Memory { fall, curvature, .. }) = self.memories.front() {
            let stretch = (curvature / dot(fall, fall)).clamp(1.0, MAX_STRETCH);
            direction.iter_mut().for_each(|entry| *entry *= stretch);
        }
        for (memory, share) in self.memories.iter().zip(shares).rev() {
            let back = dot(&memory.fall, &direction) / memory.curvature;
            add_multiple(&mut direction, share - back, &memory.step);
        }
        direction
    }
}

/// The root of the Fisher information of each coordinate of [`difference`].
fn scales(mixture: &Mixture) -> Vec<f64> {
    let mut scales = Vec::with_capacity(mixture.numbers());
    let root = |k: usize| mixture.weights[k].max(1e-200).sqrt();
    for k in 0..mixture.count() {
        scales.extend(std::iter::repeat_n(root(k), 1 + mixture.dim));
    }
    for group in 0..mixture.groups() {
        let root = if mixture.covariance == Covariance::Tied { 1.0 } else { root(group) };
        for column in 0..mixture.dim {
            let others = mixture.covariance.row(mixture.dim, column).len() - 1;
            scales.extend(std::iter::repeat_n(root, others).chain([SQRT_2 * root]));
        }
    }
    scales
}

/// `to` as `from` sees it: for each component the logarithm of the ratio of weights and the
/// whitened shift of the mean; then for each covariance the rows of `W_to W_from⁻¹`, with the
/// logarithms of its diagonal.
fn difference(from: &Mixture, to: &Mixture, runtime: &Runtime) -> Result<Vec<f64>> {
    let (dim, covariance) = (from.dim, from.covariance);
    let mut coordinates = Vec::with_capacity(from.numbers());
    let mut shift = vec![0.0; dim];
    for k in 0..from.count() {
        let ratio = to.weights[k] / from.weights[k];
        coordinates.push(if ratio.is_normal() { ratio.ln() } else { 0.0 });
        for column in 0..dim {
            shift[column] = to.mean(k)[column] - from.mean(k)[column];
            let line = &from.whitener(k)[covariance.row(dim, column)];
            coordinates.push(dot(line, &shift[column + 1 - line.len()..]));
        }
    }
    for group in 0..from.groups() {
        let (old, new) = (from.whitener(group), to.whitener(group));
        if old.len() == dim {
            coordinates.extend(new.iter().zip(old).map(|(new, old)| (new / old).ln()));
            continue;
        }
        check(dim, runtime)?;
        let ratio = triangle::quotient(new.to_vec(), old, dim);
        for (column, line) in ratio.chunks_exact(dim).enumerate() {
            coordinates.extend(line[..column].iter().copied().chain([line[column].ln()]));
        }
    }
    Ok(coordinates)
}

/// The inverse of [`difference`]. What EM's `update` leaves unchanged stays so to the last bit, and
/// no deviation is extrapolated through the floor.
fn advance(
    from: &Mixture,
    coordinates: &[f64],
    update: &Mixture,
    floor: &Floor,
    runtime: &Runtime,
) -> Result<Mixture> {
    let (dim, covariance, mut to) = (from.dim, from.covariance, update.clone());
    let (places, mut shapes) = coordinates.split_at(from.count() * (1 + dim));
    for (k, place) in places.chunks_exact(1 + dim).enumerate() {
        to.weights[k] = from.weights[k] * place[0].exp();
        from.unwhiten(k, &place[1..], &mut to.means[k * dim..][..dim]);
    }
    to.normalize();
    if update.weights == from.weights {
        to.weights.clone_from(&from.weights);
    }
    if update.whiteners == from.whiteners {
        return Ok(to);
    }
    let mut ratio = vec![0.0; from.entries()];
    for group in 0..from.groups() {
        for column in 0..dim {
            let line = &mut ratio[covariance.row(dim, column)];
            line.copy_from_slice(shapes.split_off(..line.len()).expect("a coordinate each"));
            line[line.len() - 1] = line[line.len() - 1].exp();
        }
        let (old, new) =
            (from.whitener(group), &mut to.whiteners[group * ratio.len()..][..ratio.len()]);
        if old.len() == dim {
            (0..dim).for_each(|column| new[column] = ratio[column] * old[column]);
        } else {
            check(dim, runtime)?;
            new.copy_from_slice(&triangle::product(&ratio, old, dim));
        }
        floor.enforce(new)?;
    }
    Ok(to)
}

/// [`Runtime::check`], if a product of triangles takes long enough to need it.
fn check(dim: usize, runtime: &Runtime) -> Result<()> {
    if dim > 32 { runtime.check() } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::array;

    #[test]
    fn advancing_by_the_difference_arrives() {
        let mixture = |weight: f64, mean: f64, entry: f64| {
            let (weights, means) =
                (array![weight, 1.0 - weight], array![[mean, 1.0], [5.0, -mean]]);
            let whiteners = array![[1.0, 0.0, entry, 2.0], [entry, 0.0, -1.0, 0.5]];
            Mixture::new(Covariance::Full, weights.view(), means.view(), whiteners.view()).unwrap()
        };
        let (from, to, runtime) =
            (mixture(0.3, 0.0, 0.7), mixture(0.6, 2.0, 1.9), Runtime::serial());
        let floor = Floor { least: vec![1e-9; 2], added: 0.0 };
        let coordinates = difference(&from, &to, &runtime).unwrap();
        assert_eq!(coordinates.len(), scales(&from).len());
        let arrived = advance(&from, &coordinates, &to, &floor, &runtime).unwrap();
        assert!(difference(&arrived, &to, &runtime).unwrap().iter().all(|gap| gap.abs() < 1e-14));
    }
}
