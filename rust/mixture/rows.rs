//! The data, read a tile at a time so that no dtype or layout needs a copy of the whole.

use std::ops::Range;

use ndarray::{ArrayView2, ArrayViewMut1, Axis, Zip, s};

use super::strip::{GROUP, Strip, Strips, TILE};
use super::{Mixture, Sample, Statistics, Survey, Wanted};
use crate::{Result, Runtime, dispatch, ensure};

/// Values beyond this could not be squared.
const LARGEST: f64 = 1e150;

/// Whatever a mixture can be fitted to: rows at hand, or blocks of rows on other machines.
pub trait Source: Sync {
    fn survey(&self, runtime: &Runtime) -> Result<Survey>;
    /// About `size` rows, weighted to stand for all.
    fn sample(&self, survey: &Survey, size: usize, seed: u64, runtime: &Runtime) -> Result<Sample>;
    fn statistics(&self, model: &Mixture, wanted: Wanted, runtime: &Runtime) -> Result<Statistics>;
}

/// A matrix of numbers of any type.
pub trait Table: Sync {
    fn size(&self) -> (usize, usize);
    /// Writes up to a tile of rows into a strip for each column.
    fn read(&self, rows: Range<usize>, columns: &mut [Strip]) -> Result<()>;
}

macro_rules! tables {
    ($($number:ty),+) => {$(
        impl Table for ArrayView2<'_, $number> {
            fn size(&self) -> (usize, usize) {
                self.dim()
            }

            fn read(&self, rows: Range<usize>, columns: &mut [Strip]) -> Result<()> {
                transpose(self.slice(s![rows, ..]), columns, |number| number as f64);
                Ok(())
            }
        }
    )+};
}
tables!(f64, f32, u8, u16, i16, i32, i64);

fn transpose<T: Copy>(rows: ArrayView2<T>, strips: &mut [Strip], convert: impl Fn(T) -> f64) {
    // Long rows go eight at a time, so that each cache line is read once and written once.
    let (dim, mut done) = (rows.ncols(), 0);
    if dim > 8 && rows.stride_of(Axis(1)) == 1 {
        for group in rows.exact_chunks((8, dim)) {
            let lines: [&[T]; 8] = std::array::from_fn(|line| {
                &group.index_axis_move(Axis(0), line).to_slice().expect("a stride of 1")[..dim]
            });
            for (column, strip) in strips[..dim].iter_mut().enumerate() {
                let target = &mut strip[done % TILE..][..8];
                (0..8).for_each(|line| target[line] = convert(lines[line][column]));
            }
            done += 8;
        }
    }
    if done < rows.nrows() {
        for (strip, column) in strips.iter_mut().zip(rows.slice(s![done.., ..]).columns()) {
            let target = ArrayViewMut1::from(&mut strip[done..rows.nrows()]);
            Zip::from(target).and(column).for_each(|target, value| *target = convert(*value));
        }
    }
}

/// Up to [`TILE`] checked rows. Padding has the value 0 and the weight 0.
pub struct Tile {
    pub rows: usize,
    /// The rows with their padding.
    pub padded: usize,
    pub columns: Strips,
    pub weights: Strip,
    /// Whether some value is NaN, which marks it as missing.
    pub has_gaps: bool,
}

/// Rows at hand, and how often each of them counts.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    values: &'a dyn Table,
    weights: Option<&'a dyn Table>,
}

impl<'a> Rows<'a> {
    pub fn new(values: &'a dyn Table, weights: Option<&'a dyn Table>) -> Result<Self> {
        let (rows, weighted) = (values.size().0, weights.map(Table::size));
        ensure!(
            weighted.is_none_or(|size| size == (rows, 1)),
            "sample_weight has {} values for {rows} rows; give one a row",
            weighted.unwrap_or_default().0
        );
        Ok(Self { values, weights })
    }

    pub fn count(&self) -> usize {
        self.values.size().0
    }

    pub fn dim(&self) -> usize {
        self.values.size().1
    }

    /// The rows of one task, at `nanoseconds` a row. It depends on the job alone.
    pub(super) fn block_size(nanoseconds: f64) -> usize {
        ((100e3 / nanoseconds) as usize).max(4 * TILE).next_multiple_of(TILE)
    }

    /// Runs `task` on blocks of rows in parallel, and hands its results, of about `bytes` each, to
    /// `merge` in order. Only a few megabytes of them exist at a time.
    pub(super) fn reduce<T: Send>(
        &self,
        runtime: &Runtime,
        nanoseconds: f64,
        bytes: usize,
        task: impl Fn(Range<usize>) -> Result<T> + Sync,
        mut merge: impl FnMut(T),
    ) -> Result<()> {
        let (rows, size) = (self.count(), Self::block_size(nanoseconds));
        if rows <= size {
            return task(0..rows).map(merge);
        }
        let wave = size * ((4 << 20) / (bytes + 256)).max(1).next_multiple_of(runtime.threads());
        for first in (0..rows).step_by(wave) {
            let starts = (first..rows.min(first + wave)).step_by(size);
            let block = |start: usize| task(start..rows.min(start + size));
            runtime.map(starts, nanoseconds * size as f64, block)?.into_iter().for_each(&mut merge);
        }
        Ok(())
    }

    /// Shows `visit` the tiles of a block in turn, each with its place in the block.
    pub(super) fn tiles(
        &self,
        block: Range<usize>,
        mut visit: impl FnMut(&mut Tile, usize) -> Result<()>,
    ) -> Result<()> {
        let columns = Strips::new(self.dim());
        let mut tile = Tile { rows: 0, padded: 0, columns, weights: Strip::ZERO, has_gaps: false };
        tile.weights.fill(1.0);
        for start in block.clone().step_by(TILE) {
            self.read(start..block.end.min(start + TILE), &mut tile)?;
            visit(&mut tile, start - block.start)?;
        }
        Ok(())
    }

    fn read(&self, rows: Range<usize>, tile: &mut Tile) -> Result<()> {
        (tile.rows, tile.padded) = (rows.len(), rows.len().next_multiple_of(GROUP));
        self.values.read(rows.clone(), &mut tile.columns)?;
        if let Some(weights) = self.weights {
            weights.read(rows, std::slice::from_mut(&mut tile.weights))?;
        }
        for strip in tile.columns.iter_mut().chain([&mut tile.weights]) {
            strip[tile.rows..tile.padded].fill(0.0);
        }
        if self.weights.is_some() && !all_within(&tile.weights, tile.padded, 0.0) {
            let bad = tile.weights.iter().find(|weight| !(0.0..=LARGEST).contains(*weight));
            return Err(crate::invalid!(
                "sample_weight holds {:?}; give weights from 0 to {LARGEST:e}",
                bad.unwrap_or(&f64::NAN)
            ));
        }
        tile.has_gaps = false;
        for (column, strip) in tile.columns.iter().enumerate() {
            if !all_within(strip, tile.padded, -LARGEST) {
                let huge = strip[..tile.rows].iter().find(|value| value.abs() > LARGEST);
                ensure!(
                    huge.is_none(),
                    "X holds {:e} in column {column}; give finite values up to {LARGEST:e}, \
                     or NaN for a missing one",
                    huge.unwrap_or(&0.0)
                );
                tile.has_gaps = true;
            }
        }
        Ok(())
    }
}

impl Source for Rows<'_> {
    fn survey(&self, runtime: &Runtime) -> Result<Survey> {
        Survey::of(self, runtime)
    }

    fn sample(&self, survey: &Survey, size: usize, seed: u64, runtime: &Runtime) -> Result<Sample> {
        Sample::draw(self, survey, size, seed, runtime)
    }

    fn statistics(&self, model: &Mixture, wanted: Wanted, runtime: &Runtime) -> Result<Statistics> {
        Statistics::of(self, model, wanted, runtime)
    }
}

/// Whether all values are from `low` to [`LARGEST`], which NaN is not.
fn all_within(strip: &Strip, rows: usize, low: f64) -> bool {
    dispatch!(_ => strip[..rows].iter().fold(true, |all, x| all & (*x >= low) & (*x <= LARGEST)))
}
