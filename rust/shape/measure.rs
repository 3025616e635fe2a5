//! The weighted centre and spread of shapes.

use std::ops::Range;

use nalgebra::{SMatrix, SVector};

use super::points::{self, Packed};
use super::set::Shapes;
use crate::dispatch;
use crate::simd::Simd;
use crate::similarity::{Comparison, Moments, is_spread};

#[derive(Clone, Copy, Debug)]
pub struct Extent<const D: usize> {
    pub centre: SVector<f64, D>,
    /// `Σ w |p - centre|²`
    pub spread: f64,
}

impl<const D: usize> Extent<D> {
    #[inline]
    pub fn compared(&self, target: &Self, cross: SMatrix<f64, D, D>) -> Comparison<D> {
        let (source_mean, target_mean, source_spread) = (self.centre, target.centre, self.spread);
        let moments = Moments { source_mean, target_mean, cross, source_spread };
        Comparison { moments, target_spread: target.spread }
    }
}

/// The weights of the landmarks.
pub struct Measure<'a, const D: usize> {
    pub weights: Option<&'a [f64]>,
    packed: Packed<D, 1>,
    /// One over the sum of the weights.
    pub inverse_total: f64,
    /// A landmark with the largest weight.
    heaviest: usize,
}

impl<'a, const D: usize> Measure<'a, D> {
    /// `weights` come from [`super::set::unit_weights`].
    pub fn new(landmarks: usize, weights: Option<&'a [f64]>) -> Self {
        let mut each = (0..landmarks).map(|k| weights.map_or(1.0, |weights| weights[k]));
        Self {
            weights,
            packed: Packed::new(each.clone().map(|weight| [weight].into())),
            inverse_total: each.clone().sum::<f64>().recip(),
            heaviest: each.position(|weight| weight == 1.0).unwrap_or(0),
        }
    }

    #[inline]
    pub fn weight(&self, landmark: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[landmark])
    }

    /// `None` for a shape that the vector kernels cannot take: one with a gap, or with no size.
    pub fn extent_of(&self, shape: &[[f64; D]]) -> Option<Extent<D>> {
        dispatch!(simd => self.extent(simd, shape))
    }

    /// [`Self::extent_of`] each of those shapes.
    pub fn extents(&self, shapes: &Shapes<D>, range: Range<usize>) -> Vec<Option<Extent<D>>> {
        let mut extents = vec![None; range.len()];
        let each = shapes.points(range).chunks(shapes.landmarks).zip(&mut extents);
        dispatch!(simd => for (shape, extent) in each {
            *extent = self.extent(simd, shape);
        });
        extents
    }

    #[inline(always)]
    fn extent<S: Simd>(&self, simd: S, shape: &[[f64; D]]) -> Option<Extent<D>> {
        // The squares about this landmark are at most N + 1 times the spread, so few digits cancel.
        let origin = SVector::from(shape[self.heaviest]);
        let (sum, squares) = points::sums(simd, shape, origin, &self.packed);
        let shift = sum * self.inverse_total;
        let spread = squares - shift.dot(&sum);
        is_spread(spread).then_some(Extent { centre: origin + shift, spread })
    }
}
