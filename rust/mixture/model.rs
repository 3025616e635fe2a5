//! The parameters of a mixture.

use ndarray::{Array2, ArrayView1, ArrayView2};

use super::{Fixed, triangle};
use crate::{Result, Runtime, ensure};

const MAX_COMPONENTS: usize = 10_000;
const MAX_FULL_COLUMNS: usize = 2048;
const MAX_COLUMNS: usize = 100_000;
const MAX_ENTRIES: usize = 1 << 27;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Covariance {
    Full,
    /// One full covariance for all components.
    Tied,
    Diagonal,
    /// Stored as a diagonal of equal entries.
    Spherical,
}

impl Covariance {
    pub fn is_diagonal(self) -> bool {
        matches!(self, Self::Diagonal | Self::Spherical)
    }

    /// The number of covariances among `count` components.
    pub fn groups(self, count: usize) -> usize {
        if self == Self::Tied { 1 } else { count }
    }

    /// The numbers stored for one covariance.
    pub fn entries(self, dim: usize) -> usize {
        if self.is_diagonal() { dim } else { dim * dim }
    }

    /// Where among those numbers the entries that the row of `column` can hold stand. The last
    /// is on the diagonal.
    pub fn row(self, dim: usize, column: usize) -> std::ops::Range<usize> {
        let first = if self.is_diagonal() { column } else { column * dim };
        first..self.diagonal(dim, column) + 1
    }

    pub fn diagonal(self, dim: usize, column: usize) -> usize {
        if self.is_diagonal() { column } else { column * (dim + 1) }
    }

    /// About the nanoseconds that it takes to factor or invert one covariance.
    pub(super) fn algebra_cost(self, dim: usize) -> f64 {
        let per_entry = if self.is_diagonal() { 8.0 } else { 3.0 + 0.03 * dim as f64 };
        per_entry * self.entries(dim) as f64
    }

    /// Refuses a model that no machine could fit, before anything is allocated for it.
    pub fn check_size(self, count: usize, dim: usize) -> Result<()> {
        ensure!(
            (1..=MAX_COMPONENTS).contains(&count),
            "n_components is {count}; give 1 to {MAX_COMPONENTS}"
        );
        ensure!((1..=MAX_COLUMNS).contains(&dim), "X has {dim} columns; give 1 to {MAX_COLUMNS}");
        ensure!(
            self.is_diagonal() || dim <= MAX_FULL_COLUMNS,
            "X has {dim} columns, and full or tied covariances take at most {MAX_FULL_COLUMNS}; \
             reduce the columns or use covariance_type='diag'"
        );
        ensure!(
            count * self.entries(dim) <= MAX_ENTRIES,
            "n_components is {count}, whose covariances in {dim} columns exceed {MAX_ENTRIES} \
             numbers; use fewer components or columns"
        );
        Ok(())
    }
}

/// A covariance `Σ` is held as its whitener: the lower triangular `W` with `WᵀW = Σ⁻¹`.
/// `1 / W[j, j]` is then the deviation of column `j` given the columns before it.
#[derive(Clone, Debug)]
pub struct Mixture {
    pub(super) covariance: Covariance,
    pub(super) dim: usize,
    pub(super) weights: Vec<f64>,
    pub(super) means: Vec<f64>,
    pub(super) whiteners: Vec<f64>,
}

impl Mixture {
    /// `whiteners` has a row for each covariance: any `W` with `WᵀW = Σ⁻¹`, or its diagonal.
    pub fn new(
        covariance: Covariance,
        weights: ArrayView1<f64>,
        means: ArrayView2<f64>,
        whiteners: ArrayView2<f64>,
    ) -> Result<Self> {
        let (count, dim) = means.dim();
        covariance.check_size(count, dim)?;
        ensure!(
            weights.len() == count
                && whiteners.dim() == (covariance.groups(count), covariance.entries(dim)),
            "the weights and covariances do not belong to {count} means of {dim} columns"
        );
        let flat = |array: ArrayView2<f64>| array.flatten().to_vec();
        let (means, whiteners) = (flat(means), flat(whiteners));
        let mut mixture = Self { covariance, dim, weights: weights.to_vec(), means, whiteners };
        if !covariance.is_diagonal() {
            let matrices = mixture.whiteners.chunks_exact_mut(dim * dim);
            matrices
                .filter(|it| !triangle::is_lower(it, dim))
                .for_each(|it| triangle::triangulate(it, dim));
        }
        ensure!(
            mixture.is_valid(),
            "the mixture needs finite parameters, weights of at least 0 and positive covariances"
        );
        Ok(mixture)
    }

    /// Components of equal weight at `means`, with the same deviation in each column.
    pub(super) fn around(covariance: Covariance, means: Vec<f64>, deviations: &[f64]) -> Self {
        let (dim, count) = (deviations.len(), means.len() / deviations.len());
        let (weights, groups) = (vec![1.0 / count as f64; count], covariance.groups(count));
        let whiteners = vec![0.0; groups * covariance.entries(dim)];
        let mut mixture = Self { covariance, dim, weights, means, whiteners };
        (0..groups).for_each(|group| mixture.decorrelate(group, deviations));
        mixture
    }

    pub fn covariance(&self) -> Covariance {
        self.covariance
    }

    pub fn count(&self) -> usize {
        self.weights.len()
    }

    pub fn weights(&self) -> ArrayView1<'_, f64> {
        ArrayView1::from(&self.weights)
    }

    pub fn means(&self) -> ArrayView2<'_, f64> {
        ArrayView2::from_shape((self.count(), self.dim), &self.means).expect("a mean each")
    }

    pub fn whiteners(&self) -> ArrayView2<'_, f64> {
        let shape = (self.groups(), self.entries());
        ArrayView2::from_shape(shape, &self.whiteners).expect("a whitener each")
    }

    /// Laid out as the whiteners are.
    pub fn covariances(&self, runtime: &Runtime) -> Result<Array2<f64>> {
        let square = |it: &[f64]| triangle::outer_gram(&triangle::inverse(it, self.dim), self.dim);
        self.map_whiteners(|entry| entry.powi(-2), square, runtime)
    }

    /// The inverse covariances, laid out as the whiteners are.
    pub fn precisions(&self, runtime: &Runtime) -> Result<Array2<f64>> {
        self.map_whiteners(|entry| entry * entry, |it| triangle::gram(it, self.dim), runtime)
    }

    fn map_whiteners(
        &self,
        diagonal: fn(f64) -> f64,
        triangular: impl Fn(&[f64]) -> Vec<f64> + Sync,
        runtime: &Runtime,
    ) -> Result<Array2<f64>> {
        if self.covariance.is_diagonal() {
            return Ok(self.whiteners().mapv(diagonal));
        }
        let whiteners = self.whiteners.chunks(self.entries());
        let matrices = runtime
            .map(whiteners, self.covariance.algebra_cost(self.dim), |it| Ok(triangular(it)))?;
        Ok(Array2::from_shape_vec(self.whiteners().dim(), matrices.concat())
            .expect("a matrix each"))
    }

    pub fn free_parameters(&self, fixed: Fixed) -> usize {
        let each = match self.covariance {
            Covariance::Full | Covariance::Tied => self.dim * (self.dim + 1) / 2,
            Covariance::Diagonal => self.dim,
            Covariance::Spherical => 1,
        };
        usize::from(!fixed.weights) * (self.count() - 1)
            + usize::from(!fixed.means) * self.means.len()
            + usize::from(!fixed.covariances) * self.groups() * each
    }

    pub(super) fn groups(&self) -> usize {
        self.covariance.groups(self.count())
    }

    /// How many numbers the mixture holds.
    pub(super) fn numbers(&self) -> usize {
        self.weights.len() + self.means.len() + self.whiteners.len()
    }

    /// Which of the covariances is a component's.
    pub(super) fn group(&self, component: usize) -> usize {
        component.min(self.groups() - 1)
    }

    pub(super) fn entries(&self) -> usize {
        self.covariance.entries(self.dim)
    }

    pub(super) fn mean(&self, component: usize) -> &[f64] {
        &self.means[component * self.dim..][..self.dim]
    }

    /// A component's mean minus the first component's.
    pub(super) fn offset(&self, component: usize) -> Vec<f64> {
        self.mean(component).iter().zip(self.mean(0)).map(|(own, first)| own - first).collect()
    }

    pub(super) fn whitener(&self, component: usize) -> &[f64] {
        &self.whiteners[self.group(component) * self.entries()..][..self.entries()]
    }

    /// The deviation of a column given the columns before it.
    pub(super) fn deviation(&self, component: usize, column: usize) -> f64 {
        self.whitener(component)[self.covariance.diagonal(self.dim, column)].recip()
    }

    /// The point that a component's whitener turns into `whitened`.
    pub(super) fn unwhiten(&self, component: usize, whitened: &[f64], point: &mut [f64]) {
        for column in 0..self.dim {
            let line = &self.whitener(component)[self.covariance.row(self.dim, column)];
            let (diagonal, before) = line.split_last().expect("a row ends on the diagonal");
            let known = triangle::dot(before, &point[column - before.len()..]);
            point[column] = (whitened[column] - known) / diagonal;
        }
        triangle::add_multiple(point, 1.0, self.mean(component));
    }

    /// Raises [`Self::deviation`] to `least`, and keeps the column's regression on the others.
    pub(super) fn widen(&mut self, group: usize, column: usize, least: f64) {
        let (factor, first) = (self.deviation(group, column) / least, group * self.entries());
        if factor < 1.0 {
            let row = &mut self.whiteners[first..][self.covariance.row(self.dim, column)];
            row.iter_mut().for_each(|entry| *entry *= factor);
        }
    }

    /// Gives a component independent columns of these deviations.
    pub(super) fn decorrelate(&mut self, group: usize, deviations: &[f64]) {
        let (entries, dim) = (self.entries(), self.dim);
        let whitener = &mut self.whiteners[group * entries..][..entries];
        whitener.fill(0.0);
        for (column, deviation) in deviations.iter().enumerate() {
            whitener[self.covariance.diagonal(dim, column)] = deviation.recip();
        }
    }

    pub(super) fn normalize(&mut self) {
        let total: f64 = self.weights.iter().sum();
        self.weights.iter_mut().for_each(|weight| *weight /= total);
    }

    /// Gives `heir` the weight of `other` too, and the mean of both.
    pub(super) fn inherit(&mut self, heir: usize, other: usize) {
        self.weights[heir] += self.weights[other];
        let share = self.weights[other] / self.weights[heir].max(f64::MIN_POSITIVE);
        for column in 0..self.dim {
            let gap = self.mean(other)[column] - self.mean(heir)[column];
            self.means[heir * self.dim + column] += share * gap;
        }
    }

    pub(super) fn remove(&mut self, component: usize) {
        let (dim, entries) = (self.dim, self.entries());
        if self.covariance != Covariance::Tied {
            self.whiteners.drain(component * entries..(component + 1) * entries);
        }
        self.means.drain(component * dim..(component + 1) * dim);
        self.weights.remove(component);
    }

    pub(super) fn is_valid(&self) -> bool {
        let positive = |group| (0..self.dim).all(|column| self.deviation(group, column) > 0.0);
        let bounded = |values: &[f64], limit: f64| {
            values.iter().fold(true, |all, value| all & (value.abs() <= limit))
        };
        self.weights.iter().all(|weight| (0.0..=2.0).contains(weight))
            && self.weights.iter().any(|weight| *weight > 0.0)
            && bounded(&self.means, 1e151)
            && bounded(&self.whiteners, 1e154)
            && (0..self.groups()).all(positive)
    }
}
