//! Sets of shapes, landmark weights, and their checks.

use std::ops::Range;

use nalgebra::SVector;
use ndarray::{ArrayView3, ArrayViewMut3};

use crate::{Error, Result, Runtime, ensure, invalid};

/// Shapes with `landmarks` points each, one after the other.
#[derive(Clone, Copy)]
pub struct Shapes<'a, const D: usize> {
    points: &'a [[f64; D]],
    pub landmarks: usize,
    /// The argument's name, for messages.
    name: &'static str,
}

impl<'a, const D: usize> Shapes<'a, D> {
    pub fn new(shapes: ArrayView3<'a, f64>, name: &'static str) -> Result<Self> {
        let (_, landmarks, dim) = shapes.dim();
        ensure!(
            dim == D && landmarks >= 2,
            "{name} has {landmarks} landmarks of {dim} coordinates; give 2 or more of {D}"
        );
        let values = shapes.to_slice().ok_or_else(|| invalid!("{name} is not in row order"))?;
        Ok(Self { points: values.as_chunks().0, landmarks, name })
    }

    pub fn count(&self) -> usize {
        self.points.len() / self.landmarks
    }

    #[inline]
    pub fn get(&self, index: usize) -> &'a [[f64; D]] {
        &self.points[index * self.landmarks..][..self.landmarks]
    }

    /// The points of those shapes, one shape after the other.
    #[inline]
    pub fn points(&self, range: Range<usize>) -> &'a [[f64; D]] {
        &self.points[range.start * self.landmarks..range.end * self.landmarks]
    }

    pub fn first(&self, count: usize) -> Self {
        Self { points: self.points(0..count), ..*self }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &'a [[f64; D]]> + Clone + use<'a, D> {
        self.points.chunks_exact(self.landmarks)
    }

    /// Refuses shapes that do not match the `landmarks` of `owner`.
    pub fn check_landmarks(&self, landmarks: usize, owner: &str) -> Result<()> {
        ensure!(
            self.landmarks == landmarks,
            "{} has {} landmarks but {owner} has {landmarks}; give the same ones, with NaN for \
             any that are missing",
            self.name,
            self.landmarks
        );
        Ok(())
    }

    /// The ranges of shapes for tasks that each keep a sum of shapes, and the time of one pass.
    pub fn tasks(&self) -> (impl ExactSizeIterator<Item = Range<usize>> + Send + use<D>, f64) {
        let (count, length) = (self.count(), (20_000 / self.landmarks).max(25));
        let ranges = (0..count).step_by(length).map(move |first| first..count.min(first + length));
        (ranges, length as f64 * self.pass_time())
    }

    /// Nanoseconds for a pass over one shape.
    pub fn pass_time(&self) -> f64 {
        10.0 + 0.12 * (self.landmarks * D) as f64
    }

    /// The name of one shape in a message.
    pub fn label(&self, index: usize) -> String {
        if self.count() == 1 { self.name.to_owned() } else { format!("{}[{index}]", self.name) }
    }

    /// Why shape number `index` cannot be aligned.
    pub fn flaw(&self, index: usize) -> Error {
        flaw(self.get(index), &self.label(index))
    }

    /// Refuses infinity, which alignment overlooks in a landmark of weight zero.
    pub fn check_no_infinity(&self, index: usize) -> Result<()> {
        if has_infinity(self.get(index)) { Err(self.flaw(index)) } else { Ok(()) }
    }
}

#[inline(always)]
pub fn has_infinity<const D: usize>(shape: &[[f64; D]]) -> bool {
    shape.as_flattened().iter().fold(false, |any, value| any | value.is_infinite())
}

/// Why a shape cannot be aligned.
pub fn flaw<const D: usize>(shape: &[[f64; D]], label: &str) -> Error {
    if has_infinity(shape) {
        return invalid!("{label} holds infinity; mark a missing landmark with NaN");
    }
    let present = shape.iter().filter(|point| is_present(point)).count();
    if present < 2 {
        return invalid!("{label} has {present} landmarks that are not NaN; give 2 or more");
    }
    invalid!(
        "{label} cannot be aligned: the landmarks that count (present on both sides, with a \
         weight above 0) lie at one point, or their size is outside 1e-140 to 1e140; give \
         distinct landmarks, in other units if need be"
    )
}

#[inline]
pub fn is_present<const D: usize>(point: &[f64; D]) -> bool {
    !point.iter().any(|value| value.is_nan())
}

pub fn centroid<const D: usize>(shape: &[[f64; D]]) -> SVector<f64, D> {
    shape.iter().map(|&point| SVector::from(point)).sum::<SVector<f64, D>>() / shape.len() as f64
}

/// The root of the summed squared distances from the centroid.
pub fn size<const D: usize>(shape: &[[f64; D]]) -> f64 {
    let centre = centroid(shape);
    shape.iter().map(|&point| (SVector::from(point) - centre).norm_squared()).sum::<f64>().sqrt()
}

/// The values of an output set.
pub fn values_mut(shapes: ArrayViewMut3<'_, f64>) -> &mut [f64] {
    shapes.into_slice().expect("outputs are in row order")
}

/// Cuts `out` into `count` equal rows, and runs `task(range, rows)` on ranges of them.
///
/// The tasks' results are joined in order. `nanoseconds` estimates one row.
pub fn fill_ranges<T: Send>(
    out: &mut [f64],
    count: usize,
    nanoseconds: f64,
    runtime: &Runtime,
    task: impl Fn(Range<usize>, &mut [f64]) -> Result<Vec<T>> + Sync,
) -> Result<Vec<T>> {
    let rows = (50e3 / nanoseconds) as usize + 1;
    if count <= rows || out.is_empty() {
        return task(0..count, out);
    }
    let ranges = (0..count).step_by(rows).map(|first| first..count.min(first + rows));
    let parts = ranges.zip(out.chunks_mut(rows * (out.len() / count)));
    let results = runtime.map(parts, rows as f64 * nanoseconds, |(range, out)| task(range, out))?;
    let mut joined = Vec::with_capacity(results.iter().map(Vec::len).sum());
    results.into_iter().for_each(|part| joined.extend(part));
    Ok(joined)
}

/// [`fill_ranges`] with a `task(index, row)` for each row, which is not empty.
pub fn fill_rows<T: Send>(
    out: &mut [f64],
    count: usize,
    nanoseconds: f64,
    runtime: &Runtime,
    task: impl Fn(usize, &mut [f64]) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let width = out.len().checked_div(count).unwrap_or(1);
    fill_ranges(out, count, nanoseconds, runtime, |range, out| {
        range.zip(out.chunks_mut(width)).map(|(index, row)| task(index, row)).collect()
    })
}

/// Checked weights divided by the largest, and that divisor.
pub fn unit_weights(weights: Option<&[f64]>, landmarks: usize) -> Result<(Option<Vec<f64>>, f64)> {
    let Some(weights) = weights else { return Ok((None, 1.0)) };
    ensure!(
        weights.len() == landmarks,
        "weights has {} entries for {landmarks} landmarks; give one a landmark",
        weights.len()
    );
    if let Some(bad) = weights.iter().find(|weight| !(0.0..f64::INFINITY).contains(*weight)) {
        return Err(invalid!("weights holds {bad}; give finite numbers of 0 or more"));
    }
    let positive = weights.iter().filter(|&&weight| weight > 0.0).count();
    ensure!(positive >= 2, "weights has {positive} entries above 0; give 2 or more");
    let largest = weights.iter().copied().fold(0.0, f64::max);
    Ok((Some(weights.iter().map(|weight| weight / largest).collect()), largest))
}
