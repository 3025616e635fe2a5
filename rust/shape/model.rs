//! The shape model: from parameters to a shape, and back.
//!
//! One type serves the three kinds. The shape of `b` is `mean + Σ b_i mode_i`, plus polynomial
//! terms if the model bends, rolled about the joints if it has any.

use nalgebra::SVector;
use ndarray::{Array2, ArrayView2, ArrayView3, ArrayViewMut3};

use super::aligner::{Aligner, Batch, Convention};
use super::joints::{Joints, Link};
use super::pca::{self, Components, Keep, leading_sign};
use super::points::GROUP;
use super::set::{Shapes, centroid, fill_ranges, size, values_mut};
use super::vectors::{add_scaled, combine, dot};
use crate::similarity::is_spread;
use crate::{Result, Runtime, dispatch, ensure};

/// A model's arrays, all in row order.
#[derive(Clone, Copy, Debug)]
pub struct Parts<'a> {
    pub mean: &'a [f64],
    /// Orthonormal rows.
    pub modes: &'a [f64],
    pub variances: &'a [f64],
    /// How many of the first parameters enter the polynomial terms.
    pub bending: usize,
    /// For each term, the exponents of those `b_i / σ_i`, and what the term moves.
    pub exponents: &'a [i64],
    pub bends: &'a [f64],
    pub links: &'a [Link],
    /// For each link, the angle from the mean to the middle of its swing.
    pub middles: &'a [f64],
    /// Whether a pose may scale the shape.
    pub scale: bool,
}

pub struct ShapeModel<'a, const D: usize> {
    pub mean: &'a [[f64; D]],
    /// The standard deviation of each parameter.
    pub deviations: Vec<f64>,
    /// The mean's centroid and centroid size.
    pub centre: SVector<f64, D>,
    pub size: f64,
    pub scale: bool,
    pub(super) joints: Joints,
    parts: Parts<'a>,
}

impl<'a, const D: usize> ShapeModel<'a, D> {
    pub fn new(parts: Parts<'a>) -> Result<Self> {
        let (mean, width) = (parts.mean.as_chunks().0, parts.mean.len());
        let size = size(mean);
        ensure!(
            width == mean.len() * D
                && is_spread(size * size)
                && parts.modes.len() == parts.variances.len() * width
                && parts.variances.iter().all(|variance| variance.is_finite() && *variance > 0.0)
                && parts.bends.len() * parts.bending == parts.exponents.len() * width
                && parts.middles.len() == parts.links.len()
                && parts.bending <= parts.variances.len(),
            "the model's arrays do not fit together; fit it again"
        );
        Ok(Self {
            mean,
            deviations: parts.variances.iter().map(|variance| variance.sqrt()).collect(),
            centre: centroid(mean),
            size,
            scale: parts.scale,
            joints: Joints::new(parts.links, parts.middles, mean)?,
            parts,
        })
    }

    pub fn n_modes(&self) -> usize {
        self.deviations.len()
    }

    pub fn modes(&self) -> impl Iterator<Item = &'a [f64]> + use<'a, D> {
        self.parts.modes.chunks_exact(self.parts.mean.len())
    }

    pub fn is_linear(&self) -> bool {
        self.parts.bends.is_empty() && self.joints.is_empty()
    }

    /// Nanoseconds for one [`Self::write_shape`] or [`Self::project`].
    pub fn pass_time(&self) -> f64 {
        let values = self.parts.mean.len() + self.parts.modes.len() + self.parts.bends.len();
        50.0 + 0.1 * values as f64 + 40.0 * self.parts.links.len() as f64
    }

    pub fn shape(&self, parameters: &[f64]) -> Vec<[f64; D]> {
        let mut shape = self.mean.to_vec();
        self.write_shape(parameters, &mut shape);
        shape
    }

    /// Parameters left off the end are 0.
    pub fn write_shape(&self, parameters: &[f64], out: &mut [[f64; D]]) {
        let Parts { mean, modes, bending, exponents, bends, .. } = self.parts;
        let values = out.as_flattened_mut();
        dispatch!(simd => combine::<_, 1, 4>(simd, values, mean, [parameters], modes));
        if bending > 0 {
            let score = |i: usize| parameters.get(i).map_or(0.0, |b| b / self.deviations[i]);
            for (bend, exponents) in bends.chunks(mean.len()).zip(exponents.chunks(bending)) {
                let term = (0..bending).map(|i| score(i).powi(exponents[i] as i32)).product();
                dispatch!(simd => add_scaled(simd, values, term, bend));
            }
        }
        self.joints.roll(out);
    }

    /// Writes the parameters of a shape in the model's frame. The shape is used up.
    pub fn project(&self, shape: &mut [[f64; D]], parameters: &mut [f64]) {
        self.joints.unroll(shape);
        let values = shape.as_flattened_mut();
        dispatch!(simd => {
            add_scaled(simd, values, -1.0, self.parts.mean);
            for (parameter, mode) in parameters.iter_mut().zip(self.modes()) {
                *parameter = dot(simd, values, mode);
            }
        });
    }

    /// Brings every parameter within `limit` standard deviations.
    pub fn limit(&self, parameters: &mut [f64], limit: f64) {
        for (parameter, deviation) in parameters.iter_mut().zip(&self.deviations) {
            *parameter = parameter.clamp(-limit * deviation, limit * deviation);
        }
    }

    /// Appends the derivative of the shape by each parameter to `rows`.
    pub(super) fn push_derivatives(&self, parameters: &[f64], rows: &mut Vec<f64>) {
        if self.is_linear() {
            return rows.extend_from_slice(self.parts.modes);
        }
        let mut moved = parameters.to_vec();
        for (index, mode) in self.modes().enumerate() {
            if self.joints.is_empty() && index >= self.parts.bending {
                rows.extend_from_slice(mode);
                continue;
            }
            let step = 1e-4 * self.deviations[index].max(1e-2 * self.size);
            let [ahead, behind] = [step, -step].map(|step| {
                moved[index] = parameters[index] + step;
                self.shape(&moved)
            });
            moved[index] = parameters[index];
            let ends = ahead.as_flattened().iter().zip(behind.as_flattened());
            rows.extend(ends.map(|(ahead, behind)| (ahead - behind) / (2.0 * step)));
        }
    }

    /// Writes the shape of each row of parameters to `out`.
    pub fn generate(
        &self,
        parameters: ArrayView2<f64>,
        out: ArrayViewMut3<f64>,
        runtime: &Runtime,
    ) -> Result<()> {
        ensure!(
            parameters.ncols() <= self.n_modes(),
            "b has {} parameters a shape but the model has {} modes; give at most that many",
            parameters.ncols(),
            self.n_modes()
        );
        let ((count, given), rows) =
            (parameters.dim(), parameters.to_slice().expect("in row order"));
        let (Parts { mean, modes, .. }, row) =
            (self.parts, |index: usize| &rows[index * given..][..given]);
        fill_ranges(values_mut(out), count, self.pass_time(), runtime, |mut range, mut out| {
            for index in range.clone() {
                ensure!(
                    row(index)
                        .iter()
                        .zip(&self.deviations)
                        .all(|(b, sigma)| b.abs() < 1e15 * sigma),
                    "b holds NaN, infinity or over 1e15 standard deviations in row {index}; give \
                     parameters as transform returns them"
                );
            }
            while self.is_linear() && range.len() >= 2 {
                let two = out.split_off_mut(..2 * mean.len()).expect("room for each");
                let factors = [row(range.start), row(range.start + 1)];
                dispatch!(simd => combine::<_, 2, 2>(simd, two, mean, factors, modes));
                range.start += 2;
            }
            for (index, out) in range.zip(out.chunks_mut(mean.len())) {
                self.write_shape(row(index), out.as_chunks_mut().0);
            }
            Ok(Vec::<()>::new())
        })
        .map(drop)
    }

    /// The parameters of each shape, after `alignment` if there is one.
    ///
    /// Those of a shape that lacks a landmark are NaN.
    pub fn transform(
        &self,
        shapes: ArrayView3<f64>,
        alignment: Option<(&Aligner<D>, Convention)>,
        runtime: &Runtime,
    ) -> Result<Array2<f64>> {
        let shapes = Shapes::<D>::new(shapes, "shapes")?;
        shapes.check_landmarks(self.mean.len(), "the model")?;
        let mut scores = vec![0.0; shapes.count() * self.n_modes()];
        let time = self.pass_time() + 3.0 * shapes.pass_time();
        fill_ranges(&mut scores, shapes.count(), time, runtime, |range, scores| {
            let mut aligned = vec![0.0; range.len().min(GROUP) * self.parts.mean.len()];
            let mut rows = scores.chunks_mut(self.n_modes().max(1));
            for first in range.clone().step_by(GROUP) {
                let group = first..range.end.min(first + GROUP);
                let aligned = &mut aligned[..group.len() * self.parts.mean.len()];
                if let Some((aligner, convention)) = alignment {
                    let extents = &aligner.measure.extents(&shapes, group);
                    aligner.align(Batch { shapes, first, extents }, convention, aligned)?;
                } else {
                    aligned.copy_from_slice(shapes.points(group).as_flattened());
                }
                for (shape, row) in
                    aligned.as_chunks_mut().0.chunks_mut(shapes.landmarks).zip(&mut rows)
                {
                    self.project(shape, row);
                }
            }
            Ok(Vec::<()>::new())
        })?;
        Ok(Array2::from_shape_vec((shapes.count(), self.n_modes()), scores).expect("sized above"))
    }
}

/// The principal components of aligned shapes, with signs that do not depend on their frame.
///
/// The landmark that a mode moves most towards or away from the centre moves away.
pub fn learn<const D: usize>(
    aligned: ArrayView3<f64>,
    keep: Keep,
    runtime: &Runtime,
) -> Result<Components> {
    let shapes = Shapes::<D>::new(aligned, "shapes")?;
    let rows = aligned.into_shape_with_order((shapes.count(), shapes.landmarks * D));
    let mut components = pca::analyse(rows.expect("in row order"), keep, runtime)?;
    let mean = components.mean.as_slice().expect("contiguous").as_chunks::<D>().0;
    let (centre, size) = (centroid(mean), size(mean));
    for mut mode in components.modes.rows_mut() {
        let moves = mode.as_slice().expect("row-major").as_chunks::<D>().0.iter().zip(mean);
        let outwards =
            moves.map(|(&step, &at)| SVector::from(step).dot(&(SVector::from(at) - centre)));
        if outwards.clone().any(|step| step.abs() > 1e-8 * size) {
            mode *= leading_sign(outwards);
        }
    }
    Ok(components)
}
