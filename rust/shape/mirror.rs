//! Finding the specimens that were digitised from the other side.

use nalgebra::SVector;
use ndarray::ArrayView3;

use super::points::{self, Packed};
use super::set::{Shapes, centroid, is_present};
use crate::similarity::{Comparison, mirrors, nearest_rotation};
use crate::{Result, Runtime, dispatch};

/// The share of sets that pass smoothly through flat, and may still be taken for two-handed.
const FALSE_ALARMS: f64 = 0.05;

/// A shape's squared Procrustes distances from the mean, as it is and mirrored.
#[derive(Clone, Copy, Debug)]
pub struct Hand {
    /// Whether it is the mirror image that is nearer.
    mirrored: bool,
    nearer: f64,
    farther: f64,
}

impl Hand {
    pub fn of<const D: usize>(comparison: &Comparison<D>) -> Self {
        let mut reflected = *comparison;
        reflected.moments.cross.column_mut(0).neg_mut();
        let [own, other] = [comparison, &reflected].map(|comparison| {
            1.0 - comparison.cosine(&nearest_rotation(&comparison.moments.cross, false)).powi(2)
        });
        let mirrored = mirrors(&comparison.moments.cross);
        Self { mirrored, nearer: own.min(other), farther: own.max(other) }
    }

    /// Whether one image is twice as near as the other.
    fn is_clear(&self) -> bool {
        self.farther > 4.0 * self.nearer + 1e-9
    }
}

/// The shapes of the rarer hand that are twice as near to the mean when mirrored.
///
/// There are none if the set passes smoothly from one hand to the other, as a line does that bends
/// both ways: some of its shapes are then almost their own mirror images.
pub fn odd_ones(hands: &[Hand]) -> Vec<usize> {
    let mut margins: Vec<f64> = hands.iter().map(|hand| hand.farther - hand.nearer).collect();
    margins.sort_unstable_by(f64::total_cmp);
    let strays = margins.len() / 20;
    let (low, high) = (margins[strays], margins[margins.len() - 1 - strays]);
    // The chance that margins spread evenly from 0 leave so wide a band empty.
    let chance = (1.0 - low / high).powf((margins.len() - 1) as f64 / (strays + 1) as f64);
    if chance > FALSE_ALARMS {
        return Vec::new();
    }
    let mirrored = hands.iter().filter(|hand| hand.mirrored).count();
    let rare =
        if 2 * mirrored == hands.len() { !hands[0].mirrored } else { 2 * mirrored < hands.len() };
    (0..hands.len()).filter(|&k| hands[k].mirrored == rare && hands[k].is_clear()).collect()
}

/// Whether any shape has a gap, and which are twice as near to `reference` when mirrored.
pub fn survey<const D: usize>(
    shapes: ArrayView3<f64>,
    reference: &[[f64; D]],
    runtime: &Runtime,
) -> Result<(bool, Vec<usize>)> {
    let shapes = Shapes::<D>::new(shapes, "shapes")?;
    shapes.check_landmarks(reference.len(), "the model")?;
    let centre = centroid(reference);
    let centred = Packed::new(reference.iter().map(|&point| SVector::from(point) - centre));
    let (tasks, time) = shapes.tasks();
    let suspects = runtime.map(tasks, time, |range| {
        let mut suspects = Vec::new();
        dispatch!(simd => for index in range {
            let shape = shapes.get(index);
            let cross = points::cross(simd, shape, shape[0].into(), &centred);
            if cross.sum().is_nan() || mirrors(&cross) {
                suspects.push(index);
            }
        });
        Ok(suspects)
    })?;
    let mut suspects = suspects.concat();
    let has_gaps = suspects.iter().any(|&index| !shapes.get(index).iter().all(is_present));
    suspects.retain(|&index| {
        let hand = Comparison::of(shapes.get(index), reference, None).map(|both| Hand::of(&both));
        hand.is_some_and(|hand| hand.mirrored && hand.is_clear())
    });
    Ok((has_gaps, suspects))
}
