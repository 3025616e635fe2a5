//! Normalised rows, stored so that lanes are rows.

use std::ops::Range;

use super::data::{Data, Frame};
use super::inliers::Inliers;
use super::lanes::{Lanes, array};
use crate::dispatch;
use crate::simd::{Simd, SimdBase, SimdMask};

/// Rows to a block: the most lanes of any vector, and the bits of a `u16`.
pub const BLOCK: usize = 16;

/// One column of a block.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Column<T>(pub [T; BLOCK]);

/// Blocks of rows, each a run of columns. The last is padded with NaN, which is never an inlier.
pub struct Table<T = f64> {
    pub cells: Vec<Column<T>>,
    pub columns: usize,
    pub rows: usize,
}

impl Table {
    pub fn empty(rows: usize, columns: usize) -> Self {
        Self {
            cells: vec![Column([f64::NAN; BLOCK]); rows.div_ceil(BLOCK) * columns],
            columns,
            rows,
        }
    }

    /// The rows of `data` in the order given.
    pub fn pick(data: &Data, frame: &Frame, rows: &[u32]) -> Self {
        let mut table = Self::empty(rows.len(), data.columns());
        let mut start = 0;
        for (values, width) in data.sides.into_iter().zip(data.widths) {
            for (block, rows) in table.cells.chunks_exact_mut(table.columns).zip(rows.chunks(BLOCK))
            {
                for (j, column) in block[start..start + width].iter_mut().enumerate() {
                    let (centre, scale) = (frame.centre[start + j], frame.scale[start + j]);
                    for (cell, &row) in column.0.iter_mut().zip(rows) {
                        *cell = (values[row as usize * width + j] - centre) * scale;
                    }
                }
            }
            start += width;
        }
        table
    }

    /// Replaces the content with consecutive rows of `data`.
    pub fn refill(&mut self, data: &Data, frame: &Frame, rows: Range<usize>) {
        self.rows = rows.len();
        self.cells.resize(rows.len().div_ceil(BLOCK) * self.columns, Column([0.0; BLOCK]));
        let mut start = 0;
        for (values, width) in data.sides.into_iter().zip(data.widths) {
            let values = &values[rows.start * width..rows.end * width];
            // A constant width turns the strided reads into shuffles.
            dispatch!(_ => match width {
                0 => {}
                1 => self.transpose(values, frame, start, 1),
                2 => self.transpose(values, frame, start, 2),
                3 => self.transpose(values, frame, start, 3),
                _ => self.transpose(values, frame, start, width),
            });
            start += width;
        }
    }

    #[inline(always)]
    fn transpose(&mut self, values: &[f64], frame: &Frame, start: usize, width: usize) {
        let (centre, scale) = (&frame.centre[start..][..width], &frame.scale[start..][..width]);
        let mut blocks = self.cells.chunks_exact_mut(self.columns);
        let full = values.chunks_exact(BLOCK * width);
        let rest = full.remainder();
        for (values, block) in full.zip(&mut blocks) {
            let block = &mut block[start..][..width];
            for j in 0..width {
                block[j].0 =
                    array![i in 0..BLOCK => (values[i * width + j] - centre[j]) * scale[j]];
            }
        }
        if let Some(block) = blocks.next() {
            for j in 0..width {
                let value = |i: usize| rest.get(i * width + j).unwrap_or(&f64::NAN);
                block[start + j].0 = std::array::from_fn(|i| (value(i) - centre[j]) * scale[j]);
            }
        }
    }

    /// The first `limit` of the rows that are in the set.
    pub fn filter(&self, set: &Inliers, limit: usize) -> Self {
        let rows = set.count().min(limit);
        let mut table = Self::empty(rows, self.columns);
        let mut packed = vec![0.0; rows + 2 * BLOCK];
        dispatch!(simd => for column in 0..self.columns {
            pack(simd, self.cells[column..].iter().step_by(self.columns), set, &mut packed);
            packed[rows..].fill(f64::NAN);
            for (cell, values) in table.cells.iter_mut().skip(column).step_by(self.columns).zip(packed.as_chunks().0) {
                cell.0 = *values;
            }
        });
        table
    }

    #[inline(always)]
    pub fn copy_row(&self, row: u32, columns: &mut [Column<f64>], lane: usize) {
        let row = row as usize;
        let block = &self.cells[row / BLOCK * columns.len()..][..columns.len()];
        for (to, from) in columns.iter_mut().zip(block) {
            to.0[lane] = from.0[row % BLOCK];
        }
    }

    pub fn row(&self, row: u32) -> Row<'_, f64> {
        let row = row as usize;
        Row {
            token: (),
            block: &self.cells[row / BLOCK * self.columns..][..self.columns],
            lane: row % BLOCK,
        }
    }

    pub fn narrowed(&self) -> Table<f32> {
        let mut cells = Vec::with_capacity(self.cells.len());
        dispatch!(_ => for from in &self.cells {
            let mut to = [0.0; BLOCK];
            to.iter_mut().zip(from.0).for_each(|(to, from)| *to = from as f32);
            cells.push(Column(to));
        });
        Table { cells, columns: self.columns, rows: self.rows }
    }
}

/// Writes a column's values in the set one after another, until `packed` is nearly full.
#[inline(always)]
fn pack<'a, S: Simd>(simd: S, cells: impl Iterator<Item = &'a Column<f64>>, set: &Inliers, packed: &mut [f64]) {
    let (lanes, mut filled) = (S::f64s::LEN, 0);
    for (cell, &bits) in cells.zip(&set.0) {
        if filled + BLOCK > packed.len() {
            return;
        }
        for start in (0..BLOCK).step_by(lanes) {
            let bits = u64::from(bits >> start) & ((1 << lanes) - 1);
            let values = S::f64s::from_slice(simd, &cell.0[start..][..lanes]);
            values.compress(S::mask64s::from_bitmask(simd, bits)).store_slice(&mut packed[filled..][..lanes]);
            filled += bits.count_ones() as usize;
        }
    }
}

/// The values of one row in each lane.
#[derive(Clone, Copy)]
pub struct Row<'a, V: Lanes> {
    pub token: V::Token,
    pub block: &'a [Column<V::Scalar>],
    pub lane: usize,
}

impl<V: Lanes> Row<'_, V> {
    #[inline(always)]
    pub fn at(self, column: usize) -> V {
        V::load(self.token, &self.block[column].0[self.lane..])
    }

    #[inline(always)]
    pub fn array<const N: usize>(self, start: usize) -> [V; N] {
        array![i in 0..N => self.at(start + i)]
    }
}

/// The parameters of one model, the same in every lane.
#[derive(Clone, Copy)]
pub struct Broadcast<'a, V: Lanes> {
    pub token: V::Token,
    pub values: &'a [V::Scalar],
}

impl<V: Lanes> Broadcast<'_, V> {
    #[inline(always)]
    pub fn at(self, index: usize) -> V {
        V::splat(self.token, self.values[index])
    }

    #[inline(always)]
    pub fn array<const N: usize>(self, start: usize) -> [V; N] {
        array![i in 0..N => self.at(start + i)]
    }
}
