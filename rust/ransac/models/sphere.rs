//! Circles and spheres.

use super::prelude::*;
use crate::{Result, ensure};

/// The radii that a model may have.
#[derive(Clone, Copy)]
pub struct RadiusRange {
    low: f64,
    high: f64,
}

impl Default for RadiusRange {
    fn default() -> Self {
        Self { low: 0.0, high: f64::INFINITY }
    }
}

impl RadiusRange {
    pub fn new(low: f64, high: f64) -> Result<Self> {
        ensure!(
            0.0 <= low && low <= high && low.is_finite() && high > 0.0,
            "radius_range is ({low}, {high}); give (low, high) with 0 <= low <= high and high > 0"
        );
        Ok(Self { low, high })
    }

    #[inline(always)]
    pub(super) fn clamp<V: Lanes>(self, radius: V) -> V {
        radius.max(radius.constant(self.low)).min(radius.constant(self.high))
    }

    pub(super) fn in_frame(self, frame: &Frame) -> Self {
        Self { low: self.low * frame.scale[0], high: self.high * frame.scale[0] }
    }

    /// The radius in the frame. One that only rounding has put outside the range is put back.
    pub(super) fn moved(self, radius: f64, frame: &Frame) -> f64 {
        let radius = radius * frame.scale[0];
        if (self.clamp(radius) - radius).abs() < 1e-12 * radius {
            self.clamp(radius)
        } else {
            radius
        }
    }

    /// The step of a model whose last unknown is `radius`, and the new radius.
    pub(super) fn step(self, radius: f64, gram: &Gram, fraction: f64) -> Option<(Vec<f64>, f64)> {
        let step = gram.bounded_step(fraction, self.low - radius, self.high - radius)?;
        let radius = self.clamp(radius + step[step.len() - 1]);
        Some((step, radius))
    }
}

/// A circle for `D` = 2. Parameters: the centre, then the radius.
#[derive(Clone, Default)]
pub struct Sphere<const D: usize>(pub RadiusRange);

impl<const D: usize> Geometry for Sphere<D> {
    #[inline(always)]
    fn layout(&self) -> Layout {
        Layout {
            widths: [D, 0],
            units: Units::Shared,
            sample_size: D + 1,
            parameters: D + 1,
            codimension: 1,
            terms: (1, D + 2),
            convex: false,
            cost: 35.0,
        }
    }

    #[inline(always)]
    fn solve<V: Lanes<Scalar = f64>>(&self, sample: Row<V>, solutions: &mut Solutions) -> V::Mask {
        // The centre lies on the bisector of each chord from the first point.
        let first = sample.array::<D>(0);
        let mut system = [first[0]; 12];
        for i in 0..D {
            let chord = minus(sample.array(D * (i + 1)), first);
            system[i * (D + 1)..][..D].copy_from_slice(&chord);
            system[i * (D + 1) + D] = norm_squared(chord) * 0.5;
        }
        let size = system[D].sqrt();
        let sound = (size * DEGENERATE + 1e-10).below(eliminate(&mut system[..D * (D + 1)], D + 1));
        let spoke = array![i in 0..D => system[i * (D + 1) + D]];
        let centre = array![i in 0..D => first[i] + spoke[i]];
        solutions.push(&[&centre, &[self.0.clamp(norm_squared(spoke).sqrt())]], sound);
        sound
    }

    #[inline(always)]
    fn error<V: Lanes>(&self, model: Broadcast<V>, row: Row<V>) -> Squared<V> {
        Squared::of(norm_squared(minus(row.array::<D>(0), model.array(0))).sqrt() - model.at(D))
    }

    #[inline(always)]
    fn terms<V: Lanes<Scalar = f64>>(
        &self,
        model: Broadcast<V>,
        row: Row<V>,
        terms: &mut Terms<V>,
    ) {
        let inwards = minus(model.array::<D>(0), row.array(0));
        let distance = norm_squared(inwards).sqrt();
        terms.put(0, 0, &scaled(inwards, (distance + 1e-100).recip()));
        terms.put(0, D, &[distance.constant(-1.0), distance - model.at(D)]);
    }

    fn improve(&self, model: &[f64], gram: &Gram, fraction: f64) -> Option<Parameters> {
        let (step, radius) = self.0.step(model[D], gram, fraction)?;
        Some((0..D).map(|i| model[i] + step[i]).chain([radius]).collect())
    }

    fn in_frame(&self, frame: &Frame) -> Self {
        Self(self.0.in_frame(frame))
    }

    fn moved(&self, model: &[f64], frame: &Frame) -> Parameters {
        [&frame.point::<D>(0, part(model, 0))[..], &[self.0.moved(model[D], frame)]].concat()
    }
}
