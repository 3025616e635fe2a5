//! Gradient histograms on a dense grid of cells, and a template slid over them.

use fearless_simd::f32x16;
use ndarray::{Array3, ArrayView3, s};

use super::descriptor::{DIRECTIONS, Descriptor};
use super::scene::View;
use crate::asm::{Frame, Point};
use crate::dispatch;
use crate::image::LANES;
use crate::simd::*;

/// Scores computed at once along a row.
const RUN: usize = 2 * LANES;

pub struct CellMap {
    /// `(rows, directions, columns)`, with spare columns so that every run can be read whole.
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

        let (width, stride) = (across * grid, columns + RUN);
        let mut raw = vec![0.0; down * grid * DIRECTIONS * width];
        for (tile, _) in centres.iter().enumerate() {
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

    /// The template's score at each place where it fits, by rows, and the places in a row.
    pub fn scores(&self, template: &Array3<f32>) -> (Vec<f32>, usize) {
        let ((rows, _, stride), (height, _, width)) = (self.cells.dim(), template.dim());
        let (down, across) = (rows + 1 - height, self.columns + 1 - width);
        let cells = self.cells.as_slice().expect("in standard order");
        let weights = template.as_slice().expect("in standard order");
        let mut scores = vec![0.0; down * across];
        dispatch!(simd => for (y, row) in scores.chunks_exact_mut(across).enumerate() {
            for (run, out) in row.chunks_mut(RUN).enumerate() {
                let cells = &cells[y * DIRECTIONS * stride + run * RUN..];
                out.copy_from_slice(&score_run(simd, cells, stride, weights, width)[..out.len()]);
            }
        });
        (scores, across)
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

/// `Σ weights[line][x] cells[line * stride + x + place]` for a run of places.
#[inline(always)]
fn score_run<S: Simd>(
    simd: S,
    cells: &[f32],
    stride: usize,
    weights: &[f32],
    width: usize,
) -> [f32; RUN] {
    // Two lines at a time give four independent sums.
    let mut sums = [[f32x16::splat(simd, 0.0); 2]; 2];
    for (pair, weights) in weights.chunks_exact(2 * width).enumerate() {
        let lines = [0, 1].map(|line| &cells[(2 * pair + line) * stride..][..width + RUN]);
        for x in 0..width {
            for line in 0..2 {
                let (values, weight) = (&lines[line][x..][..RUN], weights[line * width + x]);
                for half in 0..2 {
                    let values = f32x16::from_slice(simd, &values[half * LANES..][..LANES]);
                    sums[line][half] = values.mul_add(weight, sums[line][half]);
                }
            }
        }
    }
    let mut scores = [0.0; RUN];
    for half in 0..2 {
        (sums[0][half] + sums[1][half]).store_slice(&mut scores[half * LANES..][..LANES]);
    }
    scores
}
