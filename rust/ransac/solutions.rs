//! The minimal fits to a batch of samples.

use super::geometry::Parameters;
use super::inliers::set_bits;
use super::kernels::Kernels;
use super::lanes::Lanes;
use super::table::Table;
use crate::rng::Rng;

#[derive(Default)]
pub struct Solutions {
    /// `size` numbers for each solution.
    pub values: Vec<f64>,
    pub size: usize,
    /// The sample of each solution.
    pub samples: Vec<usize>,
    pub degenerate: Vec<usize>,
    /// Whether no sample of the table can be sound.
    pub hopeless: bool,
    rows: Vec<u32>,
    /// Whether to drop the solutions that no real scene would give.
    strict: bool,
    /// The sample in the first lane, and the lanes that hold a sample.
    pub(super) lanes: (usize, u16),
    /// The same for each solution that is still in lanes, and its numbers.
    staged: Vec<(usize, u16)>,
    staging: Vec<[f64; 8]>,
}

impl Solutions {
    /// Solves the samples, whose row numbers lie one after another.
    pub fn of(
        rows: Vec<u32>,
        kernels: &dyn Kernels,
        table: &Table,
        strict: bool,
        rng: &mut Rng,
    ) -> Self {
        let size = kernels.layout().sample_size;
        let solve = |rows: Vec<u32>| {
            let count = rows.len() / size;
            let (values, samples) = (Vec::with_capacity(6 * count), Vec::with_capacity(count));
            let (staged, staging) = (Vec::with_capacity(32), Vec::with_capacity(2 * count.min(64)));
            let mut solutions =
                Self { values, samples, strict, staged, staging, ..Self::default() };
            kernels.solve(table, &rows, &mut solutions);
            Self { rows, ..solutions }
        };
        let mut first = solve(rows);
        for &sample in &first.degenerate {
            match kernels.mend(&mut first.rows[sample * size..][..size], table, rng) {
                Some(true) => {}
                verdict => return Self { hopeless: verdict.is_some(), ..first },
            }
        }
        if first.degenerate.is_empty() { first } else { solve(first.rows) }
    }

    /// The whole model for solution number `index`.
    pub fn completed(
        &self,
        index: usize,
        kernels: &dyn Kernels,
        table: &Table,
    ) -> Option<Parameters> {
        let size = kernels.layout().sample_size;
        let sample: Vec<_> = self.rows[self.samples[index] * size..][..size]
            .iter()
            .map(|&row| table.row(row))
            .collect();
        kernels.complete(&self.values[index * self.size..][..self.size], &sample)
    }

    /// The whole model for every solution.
    pub fn models(&self, kernels: &dyn Kernels, table: &Table) -> Vec<Parameters> {
        (0..self.samples.len()).filter_map(|index| self.completed(index, kernels, table)).collect()
    }

    /// Adds the solution made of `parts`, in the lanes where it `exists`.
    ///
    /// It only stores them. A branch on the lanes would have to wait for the solver's result, and
    /// keep the processor from starting on the next samples.
    #[inline(always)]
    pub fn push<V: Lanes<Scalar = f64>>(&mut self, parts: &[&[V]], exists: V::Mask) {
        self.size = parts.iter().map(|part| part.len()).sum();
        self.staged.push((self.lanes.0, V::bits(exists) & self.lanes.1));
        for part in parts {
            self.staging.extend(part.iter().map(
                #[inline(always)]
                |value| {
                    let mut lanes = [0.0; 8];
                    value.store(&mut lanes);
                    lanes
                },
            ));
        }
    }

    /// `exists`, and also `plausible` if the search is strict.
    #[inline(always)]
    pub fn wanted<V: Lanes>(&self, exists: V::Mask, plausible: V::Mask) -> V::Mask {
        if self.strict { exists & plausible } else { exists }
    }

    /// Takes the solutions that exist out of their lanes.
    pub(super) fn collect(&mut self) {
        for (&(first, lanes), columns) in
            self.staged.iter().zip(self.staging.chunks_exact(self.size.max(1)))
        {
            for lane in set_bits(lanes) {
                self.values.extend(columns.iter().map(|column| column[lane % 8]));
                self.samples.push(first + lane);
            }
        }
        self.staged.clear();
        self.staging.clear();
    }
}
