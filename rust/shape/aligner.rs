//! The alignment of many shapes to one reference.

use std::ops::Range;

use nalgebra::{SMatrix, SVector};

use super::measure::{Extent, Measure};
use super::points::{self, GROUP, Map, Packed};
use super::set::{Shapes, flaw, has_infinity, is_present};
use crate::similarity::{Comparison, Moments, Similarity, mirrors, pairs};
use crate::{Result, dispatch, ensure};

/// An error under this share of the spread is summed point by point, as the moments have lost it.
const CANCELLED: f64 = 1e-5;

/// How a shape is scaled once it is shifted and turned to the reference (Dryden and Mardia, 2016).
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Convention {
    /// Into the tangent plane at the reference.
    Tangent,
    /// To the reference's size, and then projected on that plane.
    Orthogonal,
    /// By least squares.
    Full,
    /// Not at all.
    Rigid,
}

/// The shapes from number `first` on, as many as there are [`Measure::extents`].
#[derive(Clone, Copy)]
pub struct Batch<'a, const D: usize> {
    pub shapes: Shapes<'a, D>,
    pub first: usize,
    pub extents: &'a [Option<Extent<D>>],
}

/// How well one shape has met the reference.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    /// The least squared error. Unless sizes are kept, it is a share of the reference's spread.
    pub error: f64,
    /// Whether its mirror image would have been nearer.
    pub mirror_is_nearer: bool,
}

pub struct Aligner<'a, const D: usize> {
    reference: &'a [[f64; D]],
    pub measure: &'a Measure<'a, D>,
    /// The reference's extent and its points `w (q - q̄)`, unless it lacks a landmark.
    complete: Option<(Extent<D>, Packed<D, D>)>,
}

impl<'a, const D: usize> Aligner<'a, D> {
    pub fn new(reference: &'a [[f64; D]], measure: &'a Measure<'a, D>) -> Self {
        let complete = measure.extent_of(reference).map(|extent| {
            let weighted = |(k, &q)| measure.weight(k) * (SVector::from(q) - extent.centre);
            (extent, Packed::new(reference.iter().enumerate().map(weighted)))
        });
        Self { reference, measure, complete }
    }

    /// Compares the shapes with the reference, and calls `act(range, comparisons)` for each group.
    pub fn compare(
        &self,
        Batch { shapes, first, extents }: Batch<D>,
        mut act: impl FnMut(Range<usize>, &[Comparison<D>]) -> Result<()>,
    ) -> Result<()> {
        let size = points::group_size(shapes.landmarks);
        let (mut crosses, mut comparisons) = ([SMatrix::zeros(); GROUP], Vec::with_capacity(size));
        for (first, extents) in (first..).step_by(size).zip(extents.chunks(size)) {
            let range = first..first + extents.len();
            if let Some((_, weighted)) = &self.complete {
                let each = shapes.points(range.clone()).chunks(shapes.landmarks).zip(extents);
                dispatch!(simd => for ((shape, extent), cross) in each.zip(&mut crosses) {
                    let centre = extent.map_or(SVector::zeros(), |extent| extent.centre);
                    *cross = points::cross(simd, shape, centre, weighted);
                });
            }
            comparisons.clear();
            for ((index, extent), &cross) in range.clone().zip(extents).zip(&crosses) {
                comparisons.push(match (extent, &self.complete) {
                    (Some(source), Some((target, _))) => source.compared(target, cross),
                    _ => compare_in_part(&shapes, index, self.reference, self.measure.weights)?,
                });
            }
            act(range, &comparisons)?;
        }
        Ok(())
    }

    /// Writes the shapes, aligned, to `out`.
    pub fn align(
        &self,
        batch: Batch<D>,
        convention: Convention,
        out: &mut [f64],
    ) -> Result<Vec<Outcome>> {
        let (shapes, mut rest) = (batch.shapes, out.as_chunks_mut().0);
        let (mut outcomes, mut maps) = (Vec::with_capacity(batch.extents.len()), Vec::new());
        self.compare(batch, |range, comparisons| {
            maps.clear();
            for (index, comparison) in range.clone().zip(comparisons) {
                let Plan { linear, squared_cosine } = Plan::new(comparison, convention);
                ensure!(
                    squared_cosine > 1e-12 || convention == Convention::Rigid,
                    "{} has nothing in common with the mean shape; check the order of its landmarks",
                    shapes.label(index)
                );
                maps.push(Map::new(&comparison.moments, linear));
                let error = match convention != Convention::Rigid {
                    true if squared_cosine < 1.0 - CANCELLED => 1.0 - squared_cosine,
                    scale => self.error(shapes.get(index), comparison, scale),
                };
                outcomes.push(Outcome { error, mirror_is_nearer: mirrors(&comparison.moments.cross) });
            }
            let points = shapes.points(range.clone());
            let out = rest.split_off_mut(..points.len()).expect("room for each");
            points::write_mapped(points, &maps, out);
            if convention == Convention::Orthogonal {
                let own = &outcomes[range.start - batch.first..];
                for ((shape, map), outcome) in out.chunks_mut(shapes.landmarks).zip(&maps).zip(own) {
                    self.lift(shape, map.offset, 1.0 - (1.0 - outcome.error).sqrt());
                }
            }
            Ok(())
        })?;
        Ok(outcomes)
    }

    /// Adds that share of the reference about `centre`.
    fn lift(&self, shape: &mut [[f64; D]], centre: SVector<f64, D>, share: f64) {
        for (point, q) in shape.iter_mut().zip(self.reference) {
            for axis in 0..D {
                point[axis] += share * (q[axis] - centre[axis]);
            }
        }
    }

    /// [`Outcome::error`], the careful way.
    fn error(&self, shape: &[[f64; D]], comparison: &Comparison<D>, scale: bool) -> f64 {
        let pose = Similarity::from_moments(&comparison.moments, scale, false);
        let error = squared_error(comparison, &pose, shape, self.reference, self.measure.weights);
        if scale { error / comparison.target_spread } else { error }
    }
}

/// How a convention maps a centred shape.
#[derive(Clone, Copy)]
struct Plan<const D: usize> {
    linear: SMatrix<f64, D, D>,
    /// Of the Procrustes distance.
    squared_cosine: f64,
}

impl<const D: usize> Plan<D> {
    #[inline(always)]
    fn new(Comparison { moments, target_spread }: &Comparison<D>, convention: Convention) -> Self {
        let best = moments.best_linear(convention != Convention::Rigid, false);
        let squared_cosine = best.dot(&moments.cross) / target_spread;
        let linear = match convention {
            Convention::Tangent => best * squared_cosine.recip(),
            Convention::Orthogonal => best * squared_cosine.sqrt().recip(),
            Convention::Full | Convention::Rigid => best,
        };
        Self { linear, squared_cosine }
    }
}

/// Compares shape number `index` with `reference` on the landmarks that both have.
pub fn compare_in_part<const D: usize>(
    shapes: &Shapes<D>,
    index: usize,
    reference: &[[f64; D]],
    weights: Option<&[f64]>,
) -> Result<Comparison<D>> {
    shapes.check_no_infinity(index)?;
    Comparison::of(shapes.get(index), reference, weights).ok_or_else(|| {
        let sound = !has_infinity(reference)
            && reference.iter().filter(|point| is_present(point)).count() >= 2
            && Comparison::of(reference, reference, None).is_some();
        if sound { shapes.flaw(index) } else { flaw(reference, "target") }
    })
}

/// [`Comparison::squared_error`], summed point by point where that has lost its digits.
#[inline]
pub fn squared_error<const D: usize>(
    comparison: &Comparison<D>,
    pose: &Similarity<D>,
    source: &[[f64; D]],
    target: &[[f64; D]],
    weights: Option<&[f64]>,
) -> f64 {
    let error = comparison.squared_error(pose);
    if error > CANCELLED * comparison.target_spread {
        return error;
    }
    let Moments { source_mean, target_mean, .. } = comparison.moments;
    let linear = pose.scale * pose.rotation;
    pairs(source, target, weights)
        .map(|(w, p, q)| w * (linear * (p - source_mean) - (q - target_mean)).norm_squared())
        .sum()
}
