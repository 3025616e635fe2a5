//! Gradient histograms on a dense grid of cells, and a template slid over them.

use fearless_simd::f32x16;
use ndarray::{Array3, ArrayView3, s};

use super::descriptor::{DIRECTIONS, Descriptor};
use super::scene::View;
use crate::asm::{Frame, Point};
use crate::dispatch;
use crate::image::{LANES, Lanes};
use crate::simd::*;

pub struct CellMap {
    /// `(rows, directions, columns)`, with spare columns so that every vector can be read whole.
    cells: Array3<f32>,
    columns: usize,
}

impl CellMap {
    /// The cell in column `x` and row `y` is centred on `frame.apply(cell * (x + iy))`.
    pub fn new(
        descriptor: &Descriptor,
        view: &View,
        frame: Frame,
        rows: usize,
        columns: usize,
    ) -> Self {
        // The descriptor's grids tile the map and a rim of one cell, which the contrast needs.
        let grid = descriptor.grid;
        let (down, across) = ((rows + 2).div_ceil(grid), (columns + 2).div_ceil(grid));
        let middle =
            |tile: usize| ((tile * grid) as f64 + (grid as f64 - 3.0) / 2.0) * descriptor.cell;
        let centres: Vec<_> = (0..down * across)
            .map(|i| Point::new(middle(i % across), middle(i / across)))
            .collect();
        let (tiles, _) = descriptor.histograms(view, frame, &centres);

        let (width, stride) = (across * grid, columns + LANES);
        let mut raw = vec![0.0; down * grid * DIRECTIONS * width];
        for tile in 0..centres.len() {
            let values = &tiles[tile / LANES * descriptor.len()..][..descriptor.len()];
            for (y, values) in values.chunks_exact(grid * DIRECTIONS).enumerate() {
                let out = &mut raw
                    [(tile / across * grid + y) * DIRECTIONS * width + tile % across * grid..];
                for (x, values) in values.chunks_exact(DIRECTIONS).enumerate() {
                    for (direction, value) in values.iter().enumerate() {
                        out[direction * width + x] = value[tile % LANES];
                    }
                }
            }
        }
        let mut cells = vec![0.0; rows * DIRECTIONS * stride];
        dispatch!(_ => normalise(&raw, width, descriptor.floor as f32, &mut cells, stride, columns));
        for planes in cells.chunks_exact_mut(DIRECTIONS * stride) {
            let (forth, back) = planes.split_at_mut(DIRECTIONS / 2 * stride);
            descriptor.blend(forth, back);
        }
        Self {
            cells: Array3::from_shape_vec((rows, DIRECTIONS, stride), cells).expect("sized"),
            columns,
        }
    }

    /// `(rows, directions, columns)`
    pub fn cells(&self) -> ArrayView3<'_, f32> {
        self.cells.slice(s![.., .., ..self.columns])
    }

    /// The template's score at each place where it fits, by rows.
    pub fn scores(&self, template: &Array3<f32>) -> Vec<f32> {
        let ((rows, _, stride), (height, _, width)) = (self.cells.dim(), template.dim());
        let (down, across) = (rows + 1 - height, self.columns + 1 - width);
        let cells = self.cells.as_slice().expect("in standard order");
        let weights = template.as_slice().expect("in standard order");
        let mut scores = vec![0.0; down * across];
        dispatch!(simd => for (y, row) in scores.chunks_exact_mut(across).enumerate() {
            for (run, out) in row.chunks_mut(LANES).enumerate() {
                let cells = &cells[y * DIRECTIONS * stride + run * LANES..];
                out.copy_from_slice(&score_run(simd, cells, stride, weights, width)[..out.len()]);
            }
        });
        scores
    }
}

/// Takes the square root of each value's share of the 3 x 3 cells around it.
#[inline(always)]
fn normalise(
    raw: &[f32],
    width: usize,
    floor: f32,
    cells: &mut [f32],
    stride: usize,
    columns: usize,
) {
    let mut totals = vec![0.0; raw.len() / DIRECTIONS];
    for (total, planes) in totals.chunks_exact_mut(width).zip(raw.chunks_exact(DIRECTIONS * width))
    {
        for plane in planes.chunks_exact(width) {
            total.iter_mut().zip(plane).for_each(|(total, value)| *total += value);
        }
    }
    let mut around = vec![0.0; columns];
    for (y, planes) in cells.chunks_exact_mut(DIRECTIONS * stride).enumerate() {
        around.fill(floor * (9 * DIRECTIONS) as f32);
        for neighbour in 0..9 {
            let totals = &totals[(y + neighbour / 3) * width + neighbour % 3..];
            around.iter_mut().zip(totals).for_each(|(sum, total)| *sum += total);
        }
        for (direction, plane) in planes.chunks_exact_mut(stride).enumerate() {
            let values = &raw[((y + 1) * DIRECTIONS + direction) * width + 1..];
            for ((out, value), around) in plane.iter_mut().zip(values).zip(&around) {
                *out = (value / around).sqrt();
            }
        }
    }
}

/// `Σ weights[line][x] cells[line * stride + x + place]` for 16 places in a row.
#[inline(always)]
fn score_run<S: Simd>(
    simd: S,
    cells: &[f32],
    stride: usize,
    weights: &[f32],
    width: usize,
) -> Lanes {
    let mut sums = [f32x16::splat(simd, 0.0); DIRECTIONS];
    for (row, weights) in weights.chunks_exact(DIRECTIONS * width).enumerate() {
        for x in 0..width {
            for direction in 0..DIRECTIONS {
                let values = &cells[(row * DIRECTIONS + direction) * stride + x..][..LANES];
                let weight = weights[direction * width + x];
                sums[direction] = f32x16::from_slice(simd, values).mul_add(weight, sums[direction]);
            }
        }
    }
    for direction in 1..DIRECTIONS {
        sums[0] += sums[direction];
    }
    sums[0].to_array()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_equal_plain_sums() {
        let wave = |(a, b, c): (usize, usize, usize)| ((a * 131 + b * 17 + c * c) as f32).sin();
        let map = CellMap {
            cells: Array3::from_shape_fn((5, DIRECTIONS, 21 + LANES), wave),
            columns: 21,
        };
        let template = Array3::from_shape_fn((2, DIRECTIONS, 3), wave);
        at_every_level(|| {
            let scores = map.scores(&template);
            assert_eq!(scores.len(), 4 * 19);
            for (score, window) in scores.iter().zip(map.cells().windows(template.dim())) {
                assert!((score - (&window * &template).sum()).abs() < 1e-4);
            }
        });
    }
}
