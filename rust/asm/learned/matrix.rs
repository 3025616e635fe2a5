//! Weights packed for products with one vector, which are bound by reading them.

use fearless_simd::f32x16;
use ndarray::{Array2, Array3, ArrayView2};

use super::{Record, Recorded};
use crate::image::{LANES, Lanes};
use crate::simd::*;
use crate::{Result, dispatch};

/// A matrix of 16-bit numbers with one common `unit`.
pub struct Matrix {
    rows: usize,
    columns: usize,
    unit: f64,
    /// All rows of the first 16 columns, then all rows of the next 16, and so on.
    panels: Vec<[i16; LANES]>,
}

impl Matrix {
    pub fn rounded(values: ArrayView2<f32>) -> Self {
        let largest = values.fold(1e-30f32, |largest, value| largest.max(value.abs()));
        let unit = largest / f32::from(i16::MAX);
        Self::packed(values.mapv(|value| (value / unit).round() as i16).view(), unit.into())
    }

    fn packed(values: ArrayView2<i16>, unit: f64) -> Self {
        let (rows, columns) = values.dim();
        let mut panels = vec![[0; LANES]; rows * columns.div_ceil(LANES)];
        for ((row, column), &value) in values.indexed_iter() {
            panels[column / LANES * rows + row][column % LANES] = value;
        }
        Self { rows, columns, unit, panels }
    }

    fn unpacked(&self) -> Array2<i16> {
        Array2::from_shape_fn(self.dim(), |(row, column)| {
            self.panels[column / LANES * self.rows + row][column % LANES]
        })
    }

    pub fn to_array(&self) -> Array2<f32> {
        self.unpacked().mapv(|value| f32::from(value) * self.unit as f32)
    }

    pub fn dim(&self) -> (usize, usize) {
        (self.rows, self.columns)
    }

    pub fn transposed(&self) -> Self {
        Self::packed(self.unpacked().t(), self.unit)
    }

    /// `out = vector · self`, on as many leading rows and columns as those two have entries.
    pub fn apply(&self, vector: &[f32], out: &mut [f32]) {
        dispatch!(simd => for (panel, out) in self.panels.chunks(self.rows).zip(out.chunks_mut(LANES)) {
            let sums = weighted_sum(simd, &panel[..vector.len()], vector) * self.unit as f32;
            match out.first_chunk_mut() {
                Some(whole) => sums.store_array(whole),
                None => out.copy_from_slice(&sums.as_slice()[..out.len()]),
            }
        })
    }
}

#[inline(always)]
fn weighted_sum<S: Simd>(simd: S, rows: &[[i16; LANES]], weights: &[f32]) -> f32x16<S> {
    let (row_blocks, last_rows) = rows.as_chunks::<8>();
    let (weight_blocks, last_weights) = weights.as_chunks::<8>();
    let mut sums = [f32x16::splat(simd, 0.0); 8];
    for (rows, weights) in row_blocks.iter().zip(weight_blocks) {
        for i in 0..8 {
            sums[i] = widened(simd, &rows[i]).mul_add(weights[i], sums[i]);
        }
    }
    let mut sum =
        (sums[0] + sums[1]) + (sums[2] + sums[3]) + ((sums[4] + sums[5]) + (sums[6] + sums[7]));
    for (row, &weight) in last_rows.iter().zip(last_weights) {
        sum = widened(simd, row).mul_add(weight, sum);
    }
    sum
}

#[inline(always)]
fn widened<S: Simd>(simd: S, row: &[i16; LANES]) -> f32x16<S> {
    let (low, high) = fearless_simd::i16x16::load_array_ref(simd, row).widen();
    low.combine(high).to_float()
}

impl Recorded for Matrix {
    fn to_record(&self) -> Record {
        let values = ("values".into(), self.unpacked().to_record());
        Record::Fields([values, ("unit".into(), self.unit.to_record())].into())
    }

    fn from_record(record: &Record) -> Result<Self> {
        Ok(Self::packed(record.field::<Array2<i16>>("values")?.view(), record.field("unit")?))
    }
}

/// A list of numbers for each landmark, as `(groups of 16 landmarks, numbers, 16)`.
pub struct Table(Array3<f32>);

impl Table {
    /// From lists of equal length.
    pub fn new(lists: &[Vec<f32>]) -> Self {
        let shape = (lists.len().div_ceil(LANES), lists[0].len(), LANES);
        Self(Array3::from_shape_fn(shape, |(group, entry, lane)| {
            lists.get(group * LANES + lane).map_or(0.0, |list| list[entry])
        }))
    }

    pub fn holds(&self, landmarks: usize, numbers: usize) -> bool {
        self.0.dim() == (landmarks.div_ceil(LANES), numbers, LANES)
    }

    pub fn groups(&self) -> impl Iterator<Item = &[Lanes]> {
        let values = self.0.as_slice().expect("in standard order");
        values.as_chunks().0.chunks_exact(self.0.dim().1)
    }
}

impl Recorded for Table {
    fn to_record(&self) -> Record {
        self.0.to_record()
    }

    fn from_record(record: &Record) -> Result<Self> {
        Array3::from_record(record).map(Self)
    }
}

/// The dot product in each lane, over the length of `values`, which is a multiple of 4.
pub fn lane_products(weights: &[Lanes], values: &[Lanes]) -> Lanes {
    dispatch!(simd => {
        let mut sums = [f32x16::splat(simd, 0.0); 4];
        for (weights, values) in weights.as_chunks::<4>().0.iter().zip(values.as_chunks::<4>().0) {
            for i in 0..4 {
                let weight = f32x16::load_array_ref(simd, &weights[i]);
                sums[i] = f32x16::load_array_ref(simd, &values[i]).mul_add(weight, sums[i]);
            }
        }
        ((sums[0] + sums[1]) + (sums[2] + sums[3])).to_array()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::{Array1, s};

    #[test]
    fn products_match_plain_ones_on_any_leading_part() {
        let values = Array2::from_shape_fn((21, 37), |(i, j)| ((i * 37 + j) as f32).sin());
        let matrix = Matrix::rounded(values.t()).transposed();
        at_every_level(|| {
            for (rows, columns) in [(21, 37), (8, 16), (3, 1)] {
                let vector = Array1::linspace(-1.0, 1.0, rows);
                let mut found = vec![0.0; columns];
                matrix.apply(&vector.to_vec(), &mut found);
                let gaps = vector.dot(&values.slice(s![..rows, ..columns])) - Array1::from(found);
                assert!(gaps.iter().all(|gap| gap.abs() < 1e-3));
            }
        });
    }
}
