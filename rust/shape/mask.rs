//! A binary mask as runs of pixels: counts along its rows, and the outline of its largest region.

use std::ops::Range;

use ndarray::ArrayView2;

use super::outline::{Point, signed_area};
use crate::{Result, Runtime, ensure};

/// The pixels are bytes, of which all but 0 are set.
pub struct Mask<'a> {
    pixels: &'a [u8],
    pub width: usize,
    pub height: usize,
    runs: Vec<Run>,
    /// Where each row's runs start, and where the last row's end.
    rows: Vec<usize>,
    /// How many pixels are set.
    pub area: usize,
}

struct Run {
    columns: Range<usize>,
    /// The set pixels to its left.
    before: usize,
}

/// The length of the first stretch of pixels that are all set, or all not.
fn stretch(pixels: &[u8], set: bool) -> usize {
    let same = |pixel: &u8| (*pixel != 0) == set;
    let blocks = pixels.as_chunks::<32>().0.iter();
    let skipped =
        32 * blocks.take_while(|block| block.iter().fold(true, |all, p| all & same(p))).count();
    skipped + pixels[skipped..].iter().take_while(|pixel| same(pixel)).count()
}

impl<'a> Mask<'a> {
    pub fn new(mask: ArrayView2<'a, u8>, runtime: &Runtime) -> Result<Self> {
        let (height, width) = mask.dim();
        ensure!(height > 0 && width > 0, "a mask has {height} x {width} pixels; give some");
        let pixels = mask.to_slice().expect("in row order");
        let (mut runs, mut rows, mut area) = (Vec::new(), vec![0], 0);
        for (y, row) in pixels.chunks(width).enumerate() {
            if y % 64 == 63 {
                runtime.check()?;
            }
            let (mut x, mut before) = (stretch(row, false), 0);
            while x < width {
                let length = stretch(&row[x..], true);
                runs.push(Run { columns: x..x + length, before });
                before += length;
                x += length + stretch(&row[x + length..], false);
            }
            rows.push(runs.len());
            area += before;
        }
        Ok(Self { pixels, width, height, runs, rows, area })
    }

    /// Whether it shows neither an object nor a background.
    pub fn is_blank(&self) -> bool {
        self.area == 0 || self.area == self.pixels.len()
    }

    /// False outside the mask.
    #[inline]
    pub fn is_set(&self, x: isize, y: isize) -> bool {
        let (x, y) = (x as usize, y as usize);
        x < self.width && y < self.height && self.pixels[y * self.width + x] != 0
    }

    /// The runs of row `y`.
    pub fn runs(&self, y: usize) -> impl Iterator<Item = Range<usize>> {
        self.row(y).iter().map(|run| run.columns.clone())
    }

    fn row(&self, y: usize) -> &[Run] {
        &self.runs[self.rows[y]..self.rows[y + 1]]
    }

    /// The set pixels of row `y` to the left of column `x`.
    #[inline]
    pub fn count_before(&self, x: usize, y: usize) -> usize {
        let row = self.row(y);
        let started = &row[..row.partition_point(|run| run.columns.start < x)];
        started.last().map_or(0, |run| run.before + x.min(run.columns.end) - run.columns.start)
    }

    /// The outer border of the region that encloses the most, halfway between pixel centres.
    pub fn largest_outline(&self, runtime: &Runtime) -> Result<Vec<Point>> {
        let mut passed = vec![false; self.runs.len()];
        let (mut largest, mut largest_area) = (Vec::new(), 0.0);
        for y in 0..self.height {
            for run in self.rows[y]..self.rows[y + 1] {
                if passed[run] {
                    continue;
                }
                let border =
                    self.follow([self.runs[run].columns.start, y], &mut passed, runtime)?;
                // The border of a hole runs the other way round.
                let area = signed_area(&border);
                if area > largest_area {
                    (largest, largest_area) = (border, area);
                }
            }
        }
        Ok(largest)
    }

    /// Walks along a border from the left side of a pixel, and marks the runs that start on it.
    fn follow(
        &self,
        [x, y]: [usize; 2],
        passed: &mut [bool],
        runtime: &Runtime,
    ) -> Result<Vec<Point>> {
        // A side of a set pixel, as that pixel and the direction out of it.
        let first = ([x as isize, y as isize], [-1, 0]);
        let (mut side, mut border) = (first, Vec::new());
        loop {
            let ([x, y], [out_x, out_y]) = side;
            if border.len() % 4096 == 0 {
                runtime.check()?;
            }
            border.push(Point::new(x as f64 + 0.5 * out_x as f64, y as f64 + 0.5 * out_y as f64));
            if out_x == -1 {
                let run =
                    self.row(y as usize).partition_point(|run| run.columns.start < x as usize);
                passed[self.rows[y as usize] + run] = true;
            }
            let (on_x, on_y) = (-out_y, out_x);
            side = if self.is_set(x + on_x + out_x, y + on_y + out_y) {
                ([x + on_x + out_x, y + on_y + out_y], [-on_x, -on_y])
            } else if self.is_set(x + on_x, y + on_y) {
                ([x + on_x, y + on_y], [out_x, out_y])
            } else {
                ([x, y], [on_x, on_y])
            };
            if side == first {
                return Ok(border);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::array;

    #[test]
    fn the_outline_passes_over_specks_and_holes() {
        let pixels = array![[1, 0, 9, 9, 9], [0, 0, 9, 0, 9], [0, 0, 9, 9, 9]];
        let runtime = Runtime::serial();
        let mask = Mask::new(pixels.view(), &runtime).unwrap();
        assert_eq!((mask.area, mask.count_before(4, 0), mask.count_before(4, 1)), (9, 3, 1));
        assert_eq!(signed_area(&mask.largest_outline(&runtime).unwrap()), 8.5);
    }
}
