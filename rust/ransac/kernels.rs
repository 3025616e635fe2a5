//! The loops over rows and samples, compiled for each model and each SIMD level. All the code
//! above them sees a model as `dyn Kernels`, and is compiled once.

use super::builtin::Builtin;
use super::data::Frame;
use super::geometry::{Geometry, Layout, Parameters, Review};
use super::gram::{Accumulator, Gram, Terms};
use super::inliers::{Inliers, set_bits};
use super::lanes::{Doubles, Lanes, Singles};
use super::problem::{Bar, Scored, Support};
use super::refine::{Cost, Loss};
use super::rejection::Background;
use super::solutions::Solutions;
use super::table::{BLOCK, Broadcast, Cell, Cells, Row, Table};
use crate::rng::Rng;
use crate::simd::Simd;
use crate::{Result, dispatch};

/// A built-in model, ready to run. See [`models`](super::models).
pub trait Kernels: Send + Sync {
    fn layout(&self) -> Layout;
    /// Solves the samples, whose row numbers lie one after another.
    fn solve(&self, table: &Table, samples: &[u32], solutions: &mut Solutions);
    /// The solutions that pass the early test, which reads shuffled rows from a random start.
    fn screen(
        &self,
        probe: &Probe,
        solutions: &Solutions,
        bar: &Bar,
        rng: &mut Rng,
    ) -> (Vec<usize>, Background);
    /// The rows that vote for a model within `reach`.
    fn support(&self, model: &[f64], table: &Table, reach: f64) -> Support;
    /// The squared residual of each row, padding included.
    fn squares(&self, model: &[f64], table: &Table, squares: &mut [Cell<f64>]);
    /// Adds the weighted terms of the rows to `sums`.
    fn accumulate(&self, model: &[f64], table: &Table, loss: Loss, sums: &mut Accumulator) -> Cost;

    fn complete(&self, solution: &[f64], sample: &[Row<f64>]) -> Option<Parameters>;
    fn improve(&self, model: &[f64], gram: &Gram, fraction: f64) -> Option<Parameters>;
    fn mend(&self, sample: &mut [u32], table: &Table, rng: &mut Rng) -> Option<bool>;
    fn usable_share(&self) -> f64;
    fn reversed(&self, model: &[f64]) -> Option<Parameters>;
    fn in_frame(&self, frame: &Frame) -> Box<dyn Kernels>;
    fn moved(&self, model: &[f64], frame: &Frame) -> Parameters;
    fn review(&self, problem: &Builtin, best: &Scored<Parameters>) -> Result<Review>;
}

/// Shuffled rows in single precision, which is enough to see that a model is hopeless.
pub struct Probe {
    pub table: Table<f32>,
    pub threshold: f32,
}

impl<G: Geometry> Kernels for G {
    fn layout(&self) -> Layout {
        Geometry::layout(self)
    }

    fn solve(&self, table: &Table, samples: &[u32], solutions: &mut Solutions) {
        dispatch!(simd => solve(simd, self, table, samples, solutions));
    }

    fn screen(
        &self,
        probe: &Probe,
        solutions: &Solutions,
        bar: &Bar,
        rng: &mut Rng,
    ) -> (Vec<usize>, Background) {
        dispatch!(simd => screen(simd, self, probe, solutions, bar, rng))
    }

    fn support(&self, model: &[f64], table: &Table, reach: f64) -> Support {
        dispatch!(simd => support(simd, self, model, table, reach))
    }

    fn squares(&self, model: &[f64], table: &Table, squares: &mut [Cell<f64>]) {
        dispatch!(simd => {
            let (geometry, stack) = (&self.clone(), &mut [0.0; 24]);
            let model = broadcast(simd, geometry, model, stack);
            for (block, squares) in blocks(geometry, table).zip(squares) {
                for row in vectors(simd, block) {
                    geometry.error(model, row).value().store(&mut squares[row.lane..]);
                }
            }
        });
    }

    fn accumulate(&self, model: &[f64], table: &Table, loss: Loss, sums: &mut Accumulator) -> Cost {
        dispatch!(simd => accumulate(simd, self, model, table, loss, sums))
    }

    fn complete(&self, solution: &[f64], sample: &[Row<f64>]) -> Option<Parameters> {
        Geometry::complete(self, solution, sample).filter(|model| is_finite(model))
    }

    fn improve(&self, model: &[f64], gram: &Gram, fraction: f64) -> Option<Parameters> {
        Geometry::improve(self, model, gram, fraction).filter(|model| is_finite(model))
    }

    fn mend(&self, sample: &mut [u32], table: &Table, rng: &mut Rng) -> Option<bool> {
        Geometry::mend(self, sample, table, rng)
    }

    fn usable_share(&self) -> f64 {
        Geometry::usable_share(self)
    }

    fn reversed(&self, model: &[f64]) -> Option<Parameters> {
        Geometry::reversed(self, model)
    }

    fn in_frame(&self, frame: &Frame) -> Box<dyn Kernels> {
        Box::new(Geometry::in_frame(self, frame))
    }

    fn moved(&self, model: &[f64], frame: &Frame) -> Parameters {
        Geometry::moved(self, model, frame)
    }

    fn review(&self, problem: &Builtin, best: &Scored<Parameters>) -> Result<Review> {
        Geometry::review(self, problem, best)
    }
}

fn is_finite(model: &[f64]) -> bool {
    model.iter().all(|value| value.is_finite())
}

/// With the parameters copied to the stack, the compiler sees that no store can change them, and
/// keeps them and all that follows from them in registers.
#[inline(always)]
fn broadcast<'a, S: Simd>(
    simd: S,
    geometry: &impl Geometry,
    model: &'a [f64],
    stack: &'a mut [f64],
) -> Broadcast<'a, Doubles<S>> {
    let size = Geometry::layout(geometry).parameters;
    let Some(values) = stack.get_mut(..size) else {
        return Broadcast { token: simd, values: model };
    };
    values.copy_from_slice(&model[..size]);
    Broadcast { token: simd, values }
}

/// The model's own column count is a constant, which removes the bounds checks.
#[inline(always)]
fn columns(geometry: &impl Geometry) -> usize {
    let [first, second] = Geometry::layout(geometry).widths;
    first + second
}

#[inline(always)]
fn blocks<'a, T>(
    geometry: &impl Geometry,
    table: &'a Table<T>,
) -> std::slice::ChunksExact<'a, Cell<T>> {
    table.cells.chunks_exact(columns(geometry))
}

#[inline(always)]
fn vectors<V: Lanes>(
    token: V::Token,
    block: &[Cell<V::Scalar>],
) -> impl Iterator<Item = Row<'_, V>> {
    (0..BLOCK / V::LEN).map(move |vector| Row { token, block, lane: vector * V::LEN })
}

#[inline(always)]
fn bits_of<V: Lanes>(row: Row<V>, mask: V::Mask) -> u16 {
    V::bits(mask) << row.lane
}

#[inline(always)]
fn solve<S: Simd, G: Geometry>(
    simd: S,
    geometry: &G,
    table: &Table,
    samples: &[u32],
    solutions: &mut Solutions,
) {
    let (size, columns, lanes) =
        (geometry.layout().sample_size, columns(geometry), Doubles::<S>::LEN);
    let count = samples.len() / size;
    let (cells, mut gathered) =
        (&*table.cells, Cells::filled(0.0, count.div_ceil(BLOCK).min(4) * size * columns));
    for (start, samples) in (0..).step_by(4 * BLOCK).zip(samples.chunks(4 * BLOCK * size)) {
        for (block, samples) in
            gathered.chunks_exact_mut(size * columns).zip(samples.chunks(size * BLOCK))
        {
            for (lane, sample) in (0..BLOCK).zip(samples.chunks_exact(size)) {
                for (&row, to) in sample.iter().zip(block.chunks_exact_mut(columns)) {
                    let from = &cells[row as usize / BLOCK * columns..][..columns];
                    for j in 0..columns {
                        to[j][lane] = from[j][row as usize % BLOCK];
                    }
                }
            }
        }
        for first in (start..count.min(start + 4 * BLOCK)).step_by(lanes) {
            let block = &gathered[(first - start) / BLOCK * size * columns..][..size * columns];
            let occupied = (1 << (count - first).min(lanes)) - 1;
            solutions.lanes = (first, occupied);
            let sample = Row::<Doubles<S>> { token: simd, block, lane: first % BLOCK };
            let sound = Doubles::<S>::bits(geometry.solve(sample, solutions));
            solutions.degenerate.extend(set_bits(occupied & !sound).map(|lane| first + lane));
        }
        solutions.collect();
    }
}

#[inline(always)]
fn screen<S: Simd, G: Geometry>(
    simd: S,
    geometry: &G,
    probe: &Probe,
    solutions: &Solutions,
    bar: &Bar,
    rng: &mut Rng,
) -> (Vec<usize>, Background) {
    let (mut survivors, mut background) = (Vec::new(), Background::default());
    let Some(test) = &bar.test else { return ((0..solutions.samples.len()).collect(), background) };
    let (columns, size) = (columns(geometry), solutions.size);
    let (cells, total) = (&*probe.table.cells, probe.table.rows.div_ceil(BLOCK));
    let narrow: Vec<f32> = solutions.values.iter().map(|&value| value as f32).collect();
    // The padding would count against a model, so it is given the benefit of the doubt.
    let padding = total * BLOCK - probe.table.rows;
    'solutions: for (index, values) in narrow.chunks_exact(size.max(1)).enumerate() {
        let model = Broadcast::<Singles<S>> { token: simd, values };
        // Rounding must never reject a model, and it grows with the parameters.
        let largest =
            values.iter().map(|value| value.abs().to_bits()).max().map_or(0.0, f32::from_bits);
        let limit = Singles::splat(simd, (probe.threshold + 2e-6 * (4.0 + largest)).powi(2));
        let (mut position, mut done, mut seen, mut inliers) = (rng.below(total), 0, 0, 0);
        let mut step = test.first_look.div_ceil(BLOCK).clamp(1, total);
        while done + step <= total {
            for _ in 0..step {
                for row in vectors(simd, &cells[position * columns..][..columns]) {
                    let error = geometry.error(model, row);
                    let close = error.numerator.at_most(limit * error.denominator);
                    inliers += Singles::<S>::bits(close).count_ones() as usize;
                }
                position += 1;
                if position == total {
                    (position, seen) = (0, seen - padding as isize);
                }
            }
            (done, seen) = (done + step, seen + (step * BLOCK) as isize);
            if test.rejects(seen as usize, inliers) {
                background.add(seen as usize, inliers);
                continue 'solutions;
            }
            step = (done / 2).max(2).min(total - done).max(1);
        }
        // No score is higher than the count.
        if bar.admits(inliers as f64, inliers, probe.table.rows, &mut background) {
            survivors.push(index);
        }
    }
    (survivors, background)
}

#[inline(always)]
fn support<S: Simd, G: Geometry>(
    simd: S,
    geometry: &G,
    model: &[f64],
    table: &Table,
    reach: f64,
) -> Support {
    let (geometry, stack) = (&geometry.clone(), &mut [0.0; 24]);
    let model = broadcast(simd, geometry, model, stack);
    let (limit, reach) = (reach * reach, Doubles::splat(simd, reach));
    let mut inliers = Inliers(vec![0; table.rows.div_ceil(BLOCK)]);
    let mut squares = reach.constant(0.0);
    for (block, bits) in blocks(geometry, table).zip(&mut inliers.0) {
        let (mut sum, mut found) = (reach.constant(0.0), 0);
        for row in vectors(simd, block) {
            let square = geometry.error(model, row).value();
            let counts = square.at_most(reach * reach) & geometry.admits(model, row, reach);
            (sum, found) = (sum + square.or_zero(counts), found | bits_of(row, counts));
        }
        (squares, *bits) = (squares + sum, found);
    }
    let count = inliers.count();
    Support { score: Support::score(count, squares.sum() / limit), count, inliers }
}

#[inline(always)]
fn accumulate<S: Simd, G: Geometry>(
    simd: S,
    geometry: &G,
    model: &[f64],
    table: &Table,
    loss: Loss,
    sums: &mut Accumulator,
) -> Cost {
    let (geometry, stack) = (&geometry.clone(), &mut [0.0; 24]);
    let model = broadcast(simd, geometry, model, stack);
    let (columns, stride) = (columns(geometry), Accumulator::stride(geometry.layout().terms.1));
    let per_block = geometry.layout().terms.0 * stride;
    let cut = Doubles::splat(simd, loss.cut);
    let (mut total, mut rows) = (cut.constant(0.0), 0);
    for tile in table.cells.chunks(Accumulator::TILE * columns) {
        for (block, cells) in tile.chunks_exact(columns).zip(sums.tile.chunks_exact_mut(per_block))
        {
            for row in vectors(simd, block) {
                let square = geometry.error(model, row).value();
                let (used, root_weight) = (square.at_most(cut), loss.root_weight(square));
                total = total + (square * root_weight).or_zero(used);
                rows += Doubles::<S>::bits(used).count_ones() as usize;
                geometry.terms(
                    model,
                    row,
                    &mut Terms { cells, stride, lane: row.lane, used, root_weight },
                );
            }
        }
        sums.add_tile(tile.len() / columns * per_block);
    }
    Cost { total: total.sum(), rows }
}

impl Table {
    /// The model with its support, or its reverse if that has more.
    pub fn scored(
        &self,
        kernels: &dyn Kernels,
        model: Parameters,
        reach: f64,
    ) -> Scored<Parameters> {
        let scored =
            |model: Parameters| Scored { support: kernels.support(&model, self, reach), model };
        let (reverse, own) = (kernels.reversed(&model).map(scored), scored(model));
        reverse.filter(|reverse| reverse.support.score > own.support.score).unwrap_or(own)
    }

    /// The squared residual of each row.
    pub fn squares(&self, kernels: &dyn Kernels, model: &[f64]) -> Vec<f64> {
        let mut squares = vec![0.0; self.rows.next_multiple_of(BLOCK)];
        kernels.squares(model, self, squares.as_chunks_mut().0);
        squares.truncate(self.rows);
        squares
    }
}
