//! The alignment of many shapes to one reference.

use nalgebra::SVector;

use super::lanes::{self, Block, LANES};
use super::set::{Shapes, flaw, has_infinity, is_present};
use crate::simd::Simd;
use crate::similarity::{Comparison, Moments, Similarity, is_spread, mirrors, pairs};
use crate::{Result, dispatch, ensure};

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

/// How well one shape has met the reference.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    /// The Procrustes distance in radians; for `Rigid`, the root of the squared error.
    pub distance: f64,
    /// Whether its mirror image would have been nearer.
    pub mirror_is_nearer: bool,
}

pub struct Aligner<'a, const D: usize> {
    reference: &'a [[f64; D]],
    weights: Option<&'a [f64]>,
    weight_blocks: Vec<Block<1>>,
    total_weight: f64,
    /// The reference's extent and its points `w (q - q̄)`, unless it lacks a landmark.
    complete: Option<(Extent<D>, Vec<Block<D>>)>,
}

impl<'a, const D: usize> Aligner<'a, D> {
    /// `weights` come from [`super::set::unit_weights`].
    pub fn new(reference: &'a [[f64; D]], weights: Option<&'a [f64]>) -> Self {
        let weight = |index: usize| weights.map_or(1.0, |weights| weights[index]);
        let weight_blocks = Block::pack((0..reference.len()).map(|index| [weight(index)]));
        let total_weight = weights.map_or(reference.len() as f64, |weights| weights.iter().sum());
        let mut aligner = Self { reference, weights, weight_blocks, total_weight, complete: None };
        aligner.complete = dispatch!(simd => aligner.extent(simd, reference)).map(|extent| {
            let centred = |(index, &q)| (weight(index) * (SVector::from(q) - extent.centre)).into();
            (extent, Block::pack(reference.iter().enumerate().map(centred)))
        });
        aligner
    }

    /// `None` for a shape that the vector kernels cannot take, such as one with a NaN.
    #[inline(always)]
    pub fn extent<S: Simd>(&self, simd: S, shape: &[[f64; D]]) -> Option<Extent<D>> {
        let counts = |index: &usize| self.weight_blocks[index / LANES].0[0][index % LANES] > 0.0;
        let first = SVector::from(shape[(0..shape.len()).find(counts)?]);
        let sum = lanes::cross(simd, shape, &first, &self.weight_blocks);
        let centre = first + sum.transpose() / self.total_weight;
        let spread = lanes::spread(simd, shape, &centre, &self.weight_blocks);
        is_spread(spread).then_some(Extent { centre, spread })
    }

    /// Compares shape number `index`, whose [`Self::extent`] is given, with the reference.
    #[inline(always)]
    pub fn compare<S: Simd>(
        &self,
        simd: S,
        shapes: &Shapes<D>,
        index: usize,
        extent: Option<Extent<D>>,
    ) -> Result<Comparison<D>> {
        let (Some(source), Some((target, weighted))) = (extent, &self.complete) else {
            return compare_in_part(shapes, index, self.reference, self.weights);
        };
        let moments = Moments {
            source_mean: source.centre,
            target_mean: target.centre,
            cross: lanes::cross(simd, shapes.get(index), &source.centre, weighted),
            source_spread: source.spread,
        };
        Ok(Comparison { moments, target_spread: target.spread })
    }

    /// Writes shape number `index`, aligned, to `out`.
    #[inline(always)]
    pub fn align<S: Simd>(
        &self,
        simd: S,
        shapes: &Shapes<D>,
        (index, extent): (usize, Option<Extent<D>>),
        convention: Convention,
        out: &mut [[f64; D]],
    ) -> Result<Outcome> {
        let comparison = self.compare(simd, shapes, index, extent)?;
        let Comparison { moments, target_spread } = &comparison;
        let best = Similarity::from_moments(moments, convention != Convention::Rigid, false);
        let cosine = comparison.cosine(&best.rotation);
        ensure!(
            cosine > 1e-6 || convention == Convention::Rigid,
            "{} has nothing in common with the mean shape; check the order of its landmarks",
            shapes.label(index)
        );
        let scale = match convention {
            Convention::Tangent => best.scale / (cosine * cosine),
            Convention::Orthogonal => best.scale / cosine,
            Convention::Full | Convention::Rigid => best.scale,
        };
        let (shape, linear) = (shapes.get(index), scale * best.rotation);
        lanes::write_mapped(shape, moments.source_mean, linear, moments.target_mean, out);
        if convention == Convention::Orthogonal {
            for (point, q) in out.iter_mut().zip(self.reference) {
                for axis in 0..D {
                    point[axis] += (1.0 - cosine) * (q[axis] - moments.target_mean[axis]);
                }
            }
        }
        let error = squared_error(&comparison, &best, shape, self.reference, self.weights);
        let distance = match convention {
            Convention::Rigid => error.sqrt(),
            _ => (error / target_spread).sqrt().min(1.0).asin(),
        };
        Ok(Outcome { distance, mirror_is_nearer: mirrors(&moments.cross) })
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
    if error > 1e-5 * comparison.target_spread {
        return error;
    }
    let Moments { source_mean, target_mean, .. } = comparison.moments;
    let linear = pose.scale * pose.rotation;
    pairs(source, target, weights)
        .map(|(w, p, q)| w * (linear * (p - source_mean) - (q - target_mean)).norm_squared())
        .sum()
}
