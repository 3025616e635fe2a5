//! Normalised rows, stored so that lanes are rows.

use std::ops::{Deref, DerefMut, Range};

use super::data::{Data, Frame};
use super::inliers::Inliers;
use super::lanes::{Lanes, array};
use crate::dispatch;
use crate::simd::{Simd, SimdBase, SimdMask};

/// Rows to a block: the most lanes of any vector, and the bits of a `u16`.
pub const BLOCK: usize = 16;

/// One column of a block.
pub type Cell<T> = [T; BLOCK];

/// Cells that start on a cache line. They are cut from a plain allocation, as an aligned one costs
/// glibc more than a small fit spends on arithmetic.
pub struct Cells<T> {
    values: Vec<T>,
    start: usize,
}

impl<T: Copy> Cells<T> {
    pub fn filled(value: T, count: usize) -> Self {
        let values = vec![value; (count + 1) * BLOCK];
        let mut cells = Self { start: values.as_ptr().align_offset(64).min(BLOCK), values };
        cells.truncate(count);
        cells
    }

    fn truncate(&mut self, count: usize) {
        self.values.truncate(self.start + count * BLOCK);
    }
}

impl<T> Deref for Cells<T> {
    type Target = [Cell<T>];

    #[inline(always)]
    fn deref(&self) -> &[Cell<T>] {
        self.values[self.start..].as_chunks().0
    }
}

impl<T> DerefMut for Cells<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Cell<T>] {
        self.values[self.start..].as_chunks_mut().0
    }
}

/// Blocks of rows, each a run of columns. The last is padded with NaN, which is never an inlier.
pub struct Table<T = f64> {
    pub cells: Cells<T>,
    pub columns: usize,
    pub rows: usize,
}

impl Table {
    pub fn empty(rows: usize, columns: usize) -> Self {
        Self { cells: Cells::filled(f64::NAN, rows.div_ceil(BLOCK) * columns), columns, rows }
    }

    /// The rows of `data` in the order given.
    pub fn pick(data: &Data, frame: &Frame, rows: &[u32]) -> Self {
        let mut table = Self::empty(rows.len(), data.columns());
        let [first, second] = [0, 1].map(|side| match data.widths[side] {
            2 => gather(data.sides[side], 2, rows),
            3 => gather(data.sides[side], 3, rows),
            width => gather(data.sides[side], width, rows),
        });
        table.refill(
            &Data { sides: [&first, &second], rows: rows.len(), ..*data },
            frame,
            0..rows.len(),
        );
        table
    }

    /// Replaces the content with as many consecutive rows of `data`, or fewer.
    pub fn refill(&mut self, data: &Data, frame: &Frame, rows: Range<usize>) {
        self.rows = rows.len();
        self.cells.truncate(rows.len().div_ceil(BLOCK) * self.columns);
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
                block[j] = array![i in 0..BLOCK => (values[i * width + j] - centre[j]) * scale[j]];
            }
        }
        if let Some(block) = blocks.next() {
            for j in 0..width {
                let value = |i: usize| rest.get(i * width + j).unwrap_or(&f64::NAN);
                block[start + j] = std::array::from_fn(|i| (value(i) - centre[j]) * scale[j]);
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
                *cell = *values;
            }
        });
        table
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
        let mut cells = Cells::filled(0.0, self.cells.len());
        let pairs = cells.as_flattened_mut().iter_mut().zip(self.cells.as_flattened());
        dispatch!(_ => pairs.for_each(|(to, from)| *to = *from as f32));
        Table { cells, columns: self.columns, rows: self.rows }
    }
}

#[inline(always)]
fn gather(values: &[f64], width: usize, rows: &[u32]) -> Vec<f64> {
    let mut picked = vec![0.0; rows.len() * width];
    for (to, &row) in picked.chunks_exact_mut(width.max(1)).zip(rows) {
        to.copy_from_slice(&values[row as usize * width..][..width]);
    }
    picked
}

/// Writes a column's values in the set one after another, until `packed` is nearly full.
#[inline(always)]
fn pack<'a, S: Simd>(
    simd: S,
    cells: impl Iterator<Item = &'a Cell<f64>>,
    set: &Inliers,
    packed: &mut [f64],
) {
    let (lanes, mut filled) = (S::f64s::LEN, 0);
    for (cell, &bits) in cells.zip(&set.0) {
        if filled + BLOCK > packed.len() {
            return;
        }
        for start in (0..BLOCK).step_by(lanes) {
            let bits = u64::from(bits >> start) & ((1 << lanes) - 1);
            let values = S::f64s::from_slice(simd, &cell[start..][..lanes]);
            values
                .compress(S::mask64s::from_bitmask(simd, bits))
                .store_slice(&mut packed[filled..][..lanes]);
            filled += bits.count_ones() as usize;
        }
    }
}

/// The values of one row in each lane.
#[derive(Clone, Copy)]
pub struct Row<'a, V: Lanes> {
    pub token: V::Token,
    pub block: &'a [Cell<V::Scalar>],
    pub lane: usize,
}

impl<V: Lanes> Row<'_, V> {
    #[inline(always)]
    pub fn at(self, column: usize) -> V {
        V::load(self.token, &self.block[column][self.lane..])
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
