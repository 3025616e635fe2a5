//! Ordinary Procrustes analysis: each source shape onto one target.

use nalgebra::{SMatrix, SVector};
use ndarray::{ArrayView2, ArrayView3, ArrayViewMut3};

use super::aligner::{Aligner, compare_in_part, squared_error};
use super::lanes;
use super::set::{Shapes, fill_rows, flaw, has_infinity, unit_weights, values_mut};
use crate::similarity::{Similarity, mirrors};
use crate::{Result, Runtime, dispatch, ensure};

/// A mirror fits far better if it leaves less than this share of the squared error.
const FAR_BETTER: f64 = 0.04;

#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    pub weights: Option<&'a [f64]>,
    pub scale: bool,
    pub reflection: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Match<const D: usize> {
    pub pose: Similarity<D>,
    pub squared_error: f64,
    /// Whether a mirror, which was not allowed, fits far better.
    pub seems_mirrored: bool,
}

/// Minimises `Σ w |s R p + t - q|²` for each source, and writes the moved sources to `aligned`.
pub fn align<const D: usize>(
    sources: ArrayView3<f64>,
    target: &[[f64; D]],
    options: Options,
    aligned: ArrayViewMut3<f64>,
    runtime: &Runtime,
) -> Result<Vec<Match<D>>> {
    let sources = Shapes::<D>::new(sources, "source")?;
    sources.check_landmarks(target.len(), "target")?;
    if has_infinity(target) {
        return Err(flaw(target, "target"));
    }
    let (weights, weight_unit) = unit_weights(options.weights, target.len())?;
    let weights = weights.as_deref();
    // Laying the target out for the vector kernels pays from the second shape on.
    let aligner = (sources.count() > 1).then(|| Aligner::new(target, weights));
    fill_rows(
        values_mut(aligned),
        sources.count(),
        3.0 * sources.pass_time(),
        runtime,
        |index, out| {
            let source = sources.get(index);
            let comparison = match &aligner {
                Some(aligner) => dispatch!(simd => {
                    aligner.compare(simd, &sources, index, aligner.extent(simd, source))
                })?,
                None => compare_in_part(&sources, index, target, weights)?,
            };
            let moments = &comparison.moments;
            let pose = Similarity::from_moments(moments, options.scale, options.reflection);
            ensure!(
                !options.scale || comparison.cosine(&pose.rotation) > 1e-12,
                "{} has nothing in common with target, so the best scale is 0; check the order of \
             the landmarks, or give reflection=True",
                sources.label(index)
            );
            let (linear, out) = (pose.scale * pose.rotation, out.as_chunks_mut().0);
            dispatch!(_ => {
                lanes::write_mapped(source, moments.source_mean, linear, moments.target_mean, out)
            });
            let error = squared_error(&comparison, &pose, source, target, weights);
            let seems_mirrored = !options.reflection && mirrors(&moments.cross) && {
                let mirror = Similarity::from_moments(moments, options.scale, true);
                comparison.squared_error(&mirror) + 1e-9 * comparison.target_spread
                    < FAR_BETTER * error
            };
            Ok(Match { pose, squared_error: error * weight_unit, seems_mirrored })
        },
    )
}

/// Writes the points, mapped by a homogeneous matrix, to `out`. A missing point stays missing.
pub fn place<const D: usize>(
    points: ArrayView3<f64>,
    matrix: ArrayView2<f64>,
    out: ArrayViewMut3<f64>,
) -> Result<()> {
    let linear = SMatrix::<f64, D, D>::from_fn(|row, column| matrix[[row, column]]);
    let shift = SVector::from_fn(|row, _| matrix[[row, D]]);
    let points = points.to_slice().expect("in row order").as_chunks().0;
    let out = values_mut(out).as_chunks_mut().0;
    dispatch!(_ => {
        ensure!(!has_infinity(points), "points holds infinity; mark a missing point with NaN");
        lanes::write_mapped(points, SVector::zeros(), linear, shift, out);
        Ok(())
    })
}
