//! The nearest shape of a linear model: the best pose and the best parameters, in turn.
//!
//! The moments between a target and the model's shape are linear in the parameters. After one pass
//! over the landmarks for each mode, the rounds therefore touch no landmark.

use nalgebra::SVector;

use super::measure::Measure;
use super::model::ShapeModel;
use super::placement::Placement;
use super::points::{self, Packed};
use super::set::centroid;
use crate::dispatch;
use crate::similarity::{Moments, Similarity};

/// The rounds end when no parameter moves by this share of the shape's size.
const TOLERANCE: f64 = 1e-10;

pub struct Alternation<'a, const D: usize> {
    model: &'a ShapeModel<'a, D>,
    centred_mean: Packed<D, D>,
    modes: Vec<Mode<D>>,
    measure: Measure<'a, D>,
}

struct Mode<const D: usize> {
    moves: Packed<D, D>,
    centre: SVector<f64, D>,
    /// The dot product with the centred mean.
    along_mean: f64,
}

impl<'a, const D: usize> Alternation<'a, D> {
    pub fn new(model: &'a ShapeModel<D>) -> Self {
        let centred = model.mean.iter().map(|&point| SVector::from(point) - model.centre);
        let mode = |values: &[f64]| {
            let points = values.as_chunks().0;
            let along = points.iter().zip(centred.clone()).map(|(&p, m)| m.dot(&SVector::from(p)));
            let moves = Packed::new(points.iter().map(|&point| point.into()));
            Mode { moves, centre: centroid(points), along_mean: along.sum() }
        };
        let modes = model.modes().map(mode).collect();
        Self {
            model,
            centred_mean: Packed::new(centred),
            modes,
            measure: Measure::new(model.mean.len(), None),
        }
    }

    /// `None` if the target has a gap or a flaw, or if the rounds are slow to settle.
    pub fn nearest(&self, target: &[[f64; D]], limit: f64) -> Option<Placement<D>> {
        let Self { model, modes, .. } = self;
        let (count, target_mean) = (target.len() as f64, self.measure.extent_of(target)?.centre);
        let cross = |other: &Packed<D, D>| {
            dispatch!(simd => points::cross(simd, target, target_mean, other)).transpose()
        };
        let mean_cross = cross(&self.centred_mean);
        let crosses: Vec<_> = modes.iter().map(|mode| cross(&mode.moves)).collect();
        let mut parameters = vec![0.0; modes.len()];
        let mut settled = false;
        for _ in 0..60 {
            let (mut cross, mut shift, mut spread) =
                (mean_cross, SVector::zeros(), model.size.powi(2));
            for ((mode, mode_cross), &b) in modes.iter().zip(&crosses).zip(&parameters) {
                cross += b * mode_cross;
                shift += b * mode.centre;
                spread += b * (b + 2.0 * mode.along_mean);
            }
            let source_spread = spread - count * shift.norm_squared();
            let source_mean = model.centre + shift;
            let moments = Moments { source_mean, target_mean, cross, source_spread };
            let pose = Similarity::from_moments(&moments, model.scale, false);
            if pose.scale.is_nan() || pose.scale <= 0.0 {
                return None;
            }
            if settled {
                return Some(Placement { pose, parameters });
            }
            let back = pose.rotation / pose.scale;
            settled = true;
            for (index, (mode, b)) in modes.iter().zip(&mut parameters).enumerate() {
                let best =
                    back.dot(&crosses[index]) - mode.along_mean + count * mode.centre.dot(&shift);
                let reach = limit * model.deviations[index];
                let best = best.clamp(-reach, reach);
                settled &= (best - *b).abs() < TOLERANCE * model.size;
                *b = best;
            }
        }
        None
    }
}
