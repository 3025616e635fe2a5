//! Ordinary Procrustes analysis: each source shape onto one target.

use std::ops::Range;

use nalgebra::SVector;
use ndarray::{ArrayView3, ArrayViewMut3};

use super::aligner::{Aligner, Batch, compare_in_part, squared_error};
use super::measure::Measure;
use super::points::{Map, write_mapped};
use super::set::{Shapes, fill_ranges, flaw, has_infinity, unit_weights, values_mut};
use crate::similarity::{Comparison, Similarity, mirrors};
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
    let (count, time) = (sources.count(), 4.0 * sources.pass_time());
    // Laying the target out for the vector kernels pays from the second shape on.
    let measure = (count > 1).then(|| Measure::new(target.len(), weights));
    let aligner = measure.as_ref().map(|measure| Aligner::new(target, measure));
    fill_ranges(values_mut(aligned), count, time, runtime, |range, out| {
        let (mut matches, mut rest) = (Vec::with_capacity(range.len()), out.as_chunks_mut().0);
        let mut finish = |group: Range<usize>, comparisons: &[Comparison<D>]| {
            for (index, comparison) in group.zip(comparisons) {
                let pose = Similarity::from_moments(
                    &comparison.moments,
                    options.scale,
                    options.reflection,
                );
                ensure!(
                    !options.scale || comparison.cosine(&pose.rotation) > 1e-12,
                    "{} has nothing in common with target, so the best scale is 0; check the \
                     order of the landmarks, or give reflection=True",
                    sources.label(index)
                );
                let (source, map) =
                    (sources.get(index), Map::new(&comparison.moments, pose.scale * pose.rotation));
                write_mapped(
                    source,
                    &[map],
                    rest.split_off_mut(..source.len()).expect("room for each"),
                );
                let error = squared_error(comparison, &pose, source, target, weights);
                let seems_mirrored = mirror_is_far_better(comparison, error, options);
                matches.push(Match { pose, squared_error: error * weight_unit, seems_mirrored });
            }
            Ok(())
        };
        if let Some(aligner) = &aligner {
            let (first, extents) = (range.start, &aligner.measure.extents(&sources, range));
            aligner.compare(Batch { shapes: sources, first, extents }, finish)?;
        } else if count == 1 {
            finish(range, &[compare_in_part(&sources, 0, target, weights)?])?;
        }
        Ok(matches)
    })
}

fn mirror_is_far_better<const D: usize>(
    comparison: &Comparison<D>,
    error: f64,
    options: Options,
) -> bool {
    !options.reflection && mirrors(&comparison.moments.cross) && {
        let mirror = Similarity::from_moments(&comparison.moments, options.scale, true);
        comparison.squared_error(&mirror) + 1e-9 * comparison.target_spread < FAR_BETTER * error
    }
}

/// Writes the points, mapped by the pose, to `out`. A missing point stays missing.
pub fn place<const D: usize>(
    points: &[[f64; D]],
    pose: &Similarity<D>,
    out: &mut [[f64; D]],
) -> Result<()> {
    ensure!(
        !dispatch!(_ => has_infinity(points)),
        "points holds infinity; mark a missing point with NaN"
    );
    let (linear, offset) = (pose.scale * pose.rotation, pose.translation);
    write_mapped(points, &[Map { origin: SVector::zeros(), linear, offset }], out);
    Ok(())
}
