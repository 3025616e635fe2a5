//! The alignment of many shapes to one reference.

use std::ops::Range;

use nalgebra::{SMatrix, SVector};

use super::lanes::{self, Packed};
use super::set::{Shapes, flaw, has_infinity, is_present};
use crate::simd::Simd;
use crate::similarity::{Comparison, Moments, Similarity, is_spread, mirrors, pairs};
use crate::{Result, dispatch, ensure};

/// Small shapes go through each stage in groups this large, so that their divisions overlap.
const GROUP: usize = 12;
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

/// The weighted centre and spread of a shape that has all its landmarks.
#[derive(Clone, Copy, Debug)]
pub struct Extent<const D: usize> {
    pub centre: SVector<f64, D>,
    pub spread: f64,
}

/// The shapes from number `first` on, as many as there are [`Aligner::extents`].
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
    weights: Option<&'a [f64]>,
    packed_weights: Packed<D, 1>,
    inverse_total_weight: f64,
    /// A landmark with the largest weight.
    heaviest: usize,
    /// The reference's extent and its points `w (q - q̄)`, unless it lacks a landmark.
    complete: Option<(Extent<D>, Packed<D, D>)>,
}

impl<'a, const D: usize> Aligner<'a, D> {
    /// `weights` come from [`super::set::unit_weights`].
    pub fn new(reference: &'a [[f64; D]], weights: Option<&'a [f64]>) -> Self {
        let (all, weight) =
            (0..reference.len(), |k: usize| weights.map_or(1.0, |weights| weights[k]));
        let mut aligner = Self {
            reference,
            weights,
            packed_weights: Packed::new(all.clone().map(|k| [weight(k)].into())),
            inverse_total_weight: weights.map_or(all.len() as f64, |all| all.iter().sum()).recip(),
            heaviest: all.clone().position(|k| weight(k) == 1.0).unwrap_or(0),
            complete: None,
        };
        aligner.complete = dispatch!(simd => aligner.extent(simd, reference)).map(|extent| {
            let centred = |k| weight(k) * (SVector::from(reference[k]) - extent.centre);
            (extent, Packed::new(all.map(centred)))
        });
        aligner
    }

    /// The extents of those shapes. One that the vector kernels cannot take, for a NaN, has none.
    pub fn extents(&self, shapes: &Shapes<D>, range: Range<usize>) -> Vec<Option<Extent<D>>> {
        let mut extents = Vec::with_capacity(range.len());
        dispatch!(simd => for index in range {
            extents.push(self.extent(simd, shapes.get(index)));
        });
        extents
    }

    #[inline(always)]
    fn extent<S: Simd>(&self, simd: S, shape: &[[f64; D]]) -> Option<Extent<D>> {
        // The squares about this landmark are at most N + 1 times the spread, so few digits cancel.
        let origin = SVector::from(shape[self.heaviest]);
        let (sum, squares) = lanes::sums(simd, shape, &origin, &self.packed_weights);
        let shift = sum * self.inverse_total_weight;
        let spread = squares - shift.dot(&sum);
        is_spread(spread).then_some(Extent { centre: origin + shift, spread })
    }

    /// Compares each shape with the reference, and calls `act(index, comparison, plan(comparison))`.
    #[inline(always)]
    pub fn compare<S: Simd, T: Copy>(
        &self,
        simd: S,
        Batch { shapes, first, extents }: Batch<D>,
        plan: impl Fn(&Comparison<D>) -> T,
        mut act: impl FnMut(usize, &Comparison<D>, &T) -> Result<()>,
    ) -> Result<()> {
        let size = (GROUP * 200 / shapes.landmarks).clamp(1, GROUP);
        let (mut comparisons, mut plans) = (Vec::with_capacity(size), Vec::with_capacity(size));
        for (first, group) in (first..).step_by(size).zip(extents.chunks(size)) {
            comparisons.clear();
            for (index, extent) in (first..).zip(group) {
                let (Some(source), Some((target, weighted))) = (extent, &self.complete) else {
                    comparisons.push(compare_in_part(
                        &shapes,
                        index,
                        self.reference,
                        self.weights,
                    )?);
                    continue;
                };
                let moments = Moments {
                    source_mean: source.centre,
                    target_mean: target.centre,
                    cross: lanes::cross(simd, shapes.get(index), &source.centre, weighted),
                    source_spread: source.spread,
                };
                comparisons.push(Comparison { moments, target_spread: target.spread });
            }
            plans.clear();
            for comparison in &comparisons {
                plans.push(plan(comparison));
            }
            for ((index, comparison), plan) in (first..).zip(&comparisons).zip(&plans) {
                act(index, comparison, plan)?;
            }
        }
        Ok(())
    }

    /// Writes the shapes, aligned, to `out`.
    pub fn align(
        &self,
        batch @ Batch { shapes, extents, .. }: Batch<D>,
        convention: Convention,
        out: &mut [f64],
    ) -> Result<Vec<Outcome>> {
        let mut outcomes = Vec::with_capacity(extents.len());
        let mut rooms = out.as_chunks_mut().0.chunks_mut(shapes.landmarks);
        dispatch!(simd => self.compare(
            simd,
            batch,
            #[inline(always)]
            |comparison| Plan::new(comparison, convention),
            #[inline(always)]
            |index, comparison, plan| {
                ensure!(
                    plan.squared_cosine > 1e-12 || convention == Convention::Rigid,
                    "{} has nothing in common with the mean shape; check the order of its landmarks",
                    shapes.label(index)
                );
                let (shape, out) = (shapes.get(index), rooms.next().expect("room for each"));
                let Moments { source_mean, target_mean, ref cross, .. } = comparison.moments;
                lanes::write_mapped(simd, shape, source_mean, (plan.linear, target_mean), out);
                if convention == Convention::Orthogonal {
                    self.lift(out, target_mean, 1.0 - plan.squared_cosine.sqrt());
                }
                let error = self.error(shape, comparison, plan, convention);
                outcomes.push(Outcome { error, mirror_is_nearer: mirrors(cross) });
                Ok(())
            },
        ))?;
        Ok(outcomes)
    }

    /// Adds that share of the reference about `centre`.
    #[inline(always)]
    fn lift(&self, shape: &mut [[f64; D]], centre: SVector<f64, D>, share: f64) {
        for (point, q) in shape.iter_mut().zip(self.reference) {
            for axis in 0..D {
                point[axis] += share * (q[axis] - centre[axis]);
            }
        }
    }

    #[inline(always)]
    fn error(
        &self,
        shape: &[[f64; D]],
        comparison: &Comparison<D>,
        plan: &Plan<D>,
        convention: Convention,
    ) -> f64 {
        let scale = convention != Convention::Rigid;
        if scale && plan.squared_cosine < 1.0 - CANCELLED {
            return 1.0 - plan.squared_cosine;
        }
        let pose = Similarity::from_moments(&comparison.moments, scale, false);
        let error = squared_error(comparison, &pose, shape, self.reference, self.weights);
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
        let best = moments.best_linear(convention != Convention::Rigid);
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
