//! Generalised Procrustes analysis: all shapes onto their own mean (Gower, 1975).

use std::ops::Range;

use nalgebra::{SMatrix, SVector};
use ndarray::{Array2, ArrayView3, ArrayViewMut3};

pub use super::aligner::Convention;
use super::aligner::{Aligner, Batch};
use super::measure::{Extent, Measure};
use super::mirror::{Hand, odd_ones};
use super::points::{self, Map, Packed};
use super::set::{Shapes, centroid, fill_ranges, is_present, size, unit_weights, values_mut};
use crate::linalg::symmetric_eigen;
use crate::similarity::{Comparison, Similarity, mirrors};
use crate::{Result, Runtime, ensure, invalid};

/// How far the mean may lie from its limit, as a share of its size.
const TOLERANCE: f64 = 1e-10;
/// Real sets need under ten; pure noise needs hundreds.
const MAX_ITERATIONS: usize = 5000;

/// Where the aligned shapes are put.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Frame {
    /// The mean is aligned with the first shape.
    First,
    /// The mean is centred, lies along its principal axes, and has unit size unless sizes are kept.
    Unit,
}

#[derive(Clone, Debug)]
pub struct Consensus<const D: usize> {
    pub mean: Vec<[f64; D]>,
    /// Each shape's least squared error, with weights that average 1. Unless sizes are kept, it is
    /// a share of the mean's spread.
    pub errors: Vec<f64>,
    /// The shapes that fit far better mirrored.
    pub mirrored: Vec<usize>,
    pub iterations: usize,
    pub converged: bool,
    /// Whether any landmark is missing.
    pub has_gaps: bool,
}

/// Aligns the shapes to their mean, and writes them to `aligned`. NaN marks a missing landmark.
pub fn align<const D: usize>(
    shapes: ArrayView3<f64>,
    weights: Option<&[f64]>,
    convention: Convention,
    frame: Frame,
    aligned: ArrayViewMut3<f64>,
    runtime: &Runtime,
) -> Result<Consensus<D>> {
    let shapes = Shapes::<D>::new(shapes, "shapes")?;
    ensure!(shapes.count() > 0, "shapes is empty; give one shape or more");
    let (weights, _) = unit_weights(weights, shapes.landmarks)?;
    let scale = convention != Convention::Rigid;
    let measure = Measure::new(shapes.landmarks, weights.as_deref());
    let set = Set::new(shapes, &measure, scale, runtime)?;
    let start = set.first_mean()?;
    let (mean, iterations, converged) = set.settle(set.warm_up(&start)?)?;
    let mean = set.in_frame(&mean, frame)?;

    let aligner = Aligner::new(&mean, &measure);
    let time = 3.0 * shapes.pass_time();
    let outcomes =
        fill_ranges(values_mut(aligned), shapes.count(), time, runtime, |range, out| {
            aligner.align(set.batch(range), convention, out)
        })?;
    let any_mirror = outcomes.iter().any(|outcome| outcome.mirror_is_nearer);
    let mirrored = if any_mirror { set.mirrored(start)? } else { Vec::new() };
    let unit = if scale { 1.0 } else { shapes.landmarks as f64 * measure.inverse_total };
    let errors = outcomes.iter().map(|outcome| unit * outcome.error).collect();
    let has_gaps = set.extents.iter().any(Option::is_none);
    Ok(Consensus { mean, errors, mirrored, iterations, converged, has_gaps })
}

/// The shapes, with what every round needs of them.
struct Set<'a, const D: usize> {
    shapes: Shapes<'a, D>,
    scale: bool,
    measure: &'a Measure<'a, D>,
    extents: Vec<Option<Extent<D>>>,
    /// How many shapes have each landmark.
    counts: Vec<usize>,
    runtime: &'a Runtime<'a>,
}

impl<'a, const D: usize> Set<'a, D> {
    fn new(
        shapes: Shapes<'a, D>,
        measure: &'a Measure<'a, D>,
        scale: bool,
        runtime: &'a Runtime<'a>,
    ) -> Result<Self> {
        let (tasks, time) = shapes.tasks();
        let extents =
            runtime.map(tasks, time, |range| Ok(measure.extents(&shapes, range)))?.concat();
        let mut counts = vec![shapes.count(); shapes.landmarks];
        for index in (0..shapes.count()).filter(|&index| extents[index].is_none()) {
            let shape = shapes.get(index);
            shapes.check_no_infinity(index)?;
            Comparison::of(shape, shape, measure.weights).ok_or_else(|| shapes.flaw(index))?;
            for (count, point) in counts.iter_mut().zip(shape) {
                *count -= usize::from(!is_present(point));
            }
        }
        Ok(Self { shapes, scale, measure, extents, counts, runtime })
    }

    fn batch(&self, range: Range<usize>) -> Batch<'_, D> {
        Batch { shapes: self.shapes, first: range.start, extents: &self.extents[range] }
    }

    /// The fullest shape, with its gaps filled from the others.
    fn first_mean(&self) -> Result<Vec<[f64; D]>> {
        let gaps = |shape: &[[f64; D]]| shape.iter().filter(|point| !is_present(point)).count();
        let mut mean = match self.extents.iter().position(Option::is_some) {
            Some(complete) => self.shapes.get(complete).to_vec(),
            None => self.shapes.iter().min_by_key(|shape| gaps(shape)).expect("some").to_vec(),
        };
        while let Some(gap) = mean.iter().position(|point| !is_present(point)) {
            self.runtime.check()?;
            let before = gaps(&mean);
            for shape in self.shapes.iter() {
                let Some(pose) = Similarity::between(shape, &mean, self.measure.weights) else {
                    continue;
                };
                for (point, &own) in mean.iter_mut().zip(shape).filter(|(p, _)| !is_present(p)) {
                    *point = pose.apply(own);
                }
            }
            ensure!(
                gaps(&mean) < before,
                "landmark {gap} is missing in every shape that shares landmarks with the others; \
                 leave it out, or mark it in some"
            );
        }
        self.centred(mean)
    }

    /// The mean about its weighted centre, with a weighted size of 1 unless sizes are kept.
    fn centred(&self, mean: Vec<[f64; D]>) -> Result<Vec<[f64; D]>> {
        let Extent { centre, spread } = (self.measure.extent_of(&mean))
            .ok_or_else(|| invalid!("shapes have no mean; check the order of their landmarks"))?;
        let gain = if self.scale { spread.sqrt().recip() } else { 1.0 };
        Ok(mean.into_iter().map(|point| (gain * (SVector::from(point) - centre)).into()).collect())
    }

    /// A round on an eighth of a large set, which often saves a round on all of it.
    fn warm_up(&self, mean: &[[f64; D]]) -> Result<Vec<[f64; D]>> {
        let count = self.shapes.count() / 8;
        let extents = self.extents[..count].to_vec();
        if count < 16 || extents.iter().any(Option::is_none) {
            return Ok(mean.to_vec());
        }
        let (shapes, counts) = (self.shapes.first(count), vec![count; mean.len()]);
        Self { shapes, extents, counts, ..*self }.next_mean(mean, false)
    }

    /// Repeats [`Self::next_mean`] to its limit. Also gives the count, and whether it got there.
    fn settle(&self, mut mean: Vec<[f64; D]>) -> Result<(Vec<[f64; D]>, usize, bool)> {
        let mut last_step = 0.0;
        for iteration in 1..=MAX_ITERATIONS {
            let next = self.next_mean(&mean, false)?;
            let moves = next.as_flattened().iter().zip(mean.as_flattened());
            let step =
                moves.map(|(new, old)| (new - old).powi(2)).sum::<f64>().sqrt() / size(&next);
            mean = next;
            self.runtime.report(iteration, iteration + 1, step)?;
            // The steps shrink geometrically, so what remains is the sum of that series.
            if step < 1e-14 || step * step < TOLERANCE * (last_step - step) {
                return Ok((mean, iteration, true));
            }
            last_step = step;
        }
        Ok((mean, MAX_ITERATIONS, false))
    }

    /// The average of the shapes, each fitted to `mean` by least squares.
    fn next_mean(&self, mean: &[[f64; D]], reflection: bool) -> Result<Vec<[f64; D]>> {
        let aligner = Aligner::new(mean, self.measure);
        let (tasks, time) = self.shapes.tasks();
        let partial_sums = self.runtime.map(tasks, time, |range| {
            let (mut sums, mut maps) = (Packed::<D, D>::zeros(mean.len()), Vec::new());
            aligner.compare(self.batch(range), |group, comparisons| {
                maps.clear();
                maps.extend(comparisons.iter().map(|Comparison { moments, .. }| {
                    Map::new(moments, moments.best_linear(self.scale, reflection))
                }));
                self.add_group(group, &maps, &mut sums);
                Ok(())
            })?;
            Ok(sums)
        })?;
        let average = |(landmark, &count): (usize, &usize)| {
            let points = partial_sums.iter().map(|sums| sums.get(landmark));
            (points.sum::<SVector<f64, D>>() / count as f64).into()
        };
        self.centred(self.counts.iter().enumerate().map(average).collect())
    }

    /// Adds the mapped shapes to `sums`. The mean is centred, so only one with gaps has an offset.
    fn add_group(&self, group: Range<usize>, maps: &[Map<D>], sums: &mut Packed<D, D>) {
        if self.extents[group.clone()].iter().all(Option::is_some) {
            return points::add_mapped(self.shapes.points(group), maps, sums);
        }
        for (index, map) in group.zip(maps) {
            let points = self.shapes.get(index).iter().enumerate();
            for (landmark, &point) in points.filter(|(_, point)| is_present(point)) {
                sums.add(landmark, map.apply(point));
            }
        }
    }

    fn in_frame(&self, mean: &[[f64; D]], frame: Frame) -> Result<Vec<[f64; D]>> {
        let pose = match frame {
            Frame::First => {
                let comparison = Comparison::of(mean, self.shapes.get(0), self.measure.weights);
                let moments = comparison.ok_or_else(|| self.shapes.flaw(0))?.moments;
                Similarity::from_moments(&moments, self.scale, false)
            }
            Frame::Unit => {
                let scale = if self.scale { size(mean).recip() } else { 1.0 };
                Similarity::through(centroid(mean), SVector::zeros(), scale, principal_axes(mean)?)
            }
        };
        Ok(pose.place(mean))
    }

    /// The shapes that fit far better mirrored.
    ///
    /// They are judged by a mean that allows mirrors: with many of them, the plain mean is flat.
    fn mirrored(&self, mut mean: Vec<[f64; D]>) -> Result<Vec<usize>> {
        for _ in 0..2 {
            mean = self.next_mean(&mean, true)?;
        }
        let aligner = Aligner::new(&mean, self.measure);
        let (tasks, time) = self.shapes.tasks();
        let hands = self.runtime.map(tasks, time, |range| {
            let mut hands = Vec::new();
            aligner.compare(self.batch(range), |_, comparisons| {
                hands.extend(comparisons.iter().map(Hand::of));
                Ok(())
            })?;
            Ok(hands)
        })?;
        Ok(odd_ones(&hands.concat()))
    }
}

/// The rotation that lays a shape along its principal axes, whatever its pose was.
fn principal_axes<const D: usize>(shape: &[[f64; D]]) -> Result<SMatrix<f64, D, D>> {
    let (centre, size) = (centroid(shape), size(shape));
    let points = shape.iter().map(|&point| (SVector::from(point) - centre) / size);
    // Slightly unequal weights give even a circle its axes.
    let term = |(k, p): (usize, SVector<f64, D>)| (1.0 + 1e-5 / (k + 1) as f64) * p * p.transpose();
    let scatter: SMatrix<f64, D, D> = points.clone().enumerate().map(term).sum();
    let (_, axes) = symmetric_eigen(Array2::from_shape_fn((D, D), |index| scatter[index]).view())?;
    let mut rotation = SMatrix::<f64, D, D>::from_fn(|row, column| axes[[row, column]]);
    for axis in 0..D - 1 {
        let along = points.clone().map(|point| (rotation.row(axis) * point).x);
        let sign = super::pca::leading_sign(along);
        rotation.row_mut(axis).scale_mut(-sign);
    }
    if mirrors(&rotation) {
        rotation.row_mut(D - 1).neg_mut();
    }
    Ok(rotation)
}
