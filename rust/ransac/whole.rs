//! Passes over all the caller's rows. They are normalised a tile at a time, never copied whole.

use std::ops::Range;

use ndarray::Array1;

use super::data::{Data, Frame};
use super::geometry::{Parameters, Solutions};
use super::gram::{Accumulator, Gram};
use super::kernels::Kernels;
use super::refine::{Cost, Descent, Loss};
use super::sampling::{Sampler, shuffled};
use super::search::Attempt;
use super::table::{BLOCK, Table};
use crate::rng::Rng;
use crate::{Result, Runtime, dispatch, ensure};

/// Rows to a task, and to a tile that stays in the first-level cache.
const TASK: usize = 32_768;
const TILE: usize = 512;

/// A model with its data, and the normalised frame in which the core works.
pub struct Whole<'a> {
    pub data: Data<'a>,
    pub frame: Frame,
    /// The model's settings in the frame.
    pub kernels: Box<dyn Kernels>,
    original: &'a dyn Kernels,
    pub runtime: &'a Runtime<'a>,
}

impl<'a> Whole<'a> {
    pub fn new(data: Data<'a>, model: &'a dyn Kernels, runtime: &'a Runtime<'a>) -> Result<Self> {
        let frame = Frame::normalising(&data, &model.layout())?;
        Ok(Self { data, kernels: model.in_frame(&frame), frame, original: model, runtime })
    }

    /// The factor from the caller's residuals to normalised ones.
    pub fn scale(&self) -> f64 {
        self.frame.residual_scale(&self.kernels.layout())
    }

    /// A normalised model in the caller's coordinates.
    pub fn export(&self, model: &[f64]) -> Parameters {
        self.original.moved(model, &self.frame.inverse())
    }

    fn tasks(&self) -> impl ExactSizeIterator<Item = Range<usize>> + Send + use<> {
        let rows = self.data.rows;
        (0..rows).step_by(TASK).map(move |start| start..(start + TASK).min(rows))
    }

    fn task_cost(&self) -> f64 {
        0.3 * (TASK * self.data.columns()) as f64
    }

    /// Calls `visit` with each tile of the rows and its place among them. It checks the values on the way,
    /// which spares large data a trip from memory.
    fn tiles(&self, rows: Range<usize>, mut visit: impl FnMut(&Table, Range<usize>)) -> Result<()> {
        let mut tile = Table::empty(TILE.min(rows.len()), self.data.columns());
        for start in rows.clone().step_by(TILE) {
            let end = (start + TILE).min(rows.end);
            self.data.check(start..end)?;
            tile.refill(&self.data, &self.frame, start..end);
            visit(&tile, start - rows.start..end - rows.start);
            if self.data.columns() > 16 {
                self.runtime.check()?;
            }
        }
        Ok(())
    }

    /// [`Self::tiles`] with the squared residuals in place of the rows.
    fn squares(
        &self,
        model: &[f64],
        rows: Range<usize>,
        mut visit: impl FnMut(&[f64], Range<usize>),
    ) -> Result<()> {
        let mut squares = [[0.0; BLOCK]; TILE / BLOCK];
        self.tiles(rows, |tile, place| {
            self.kernels.squares(model, tile, &mut squares);
            visit(squares.as_flattened(), place);
        })
    }

    pub fn score(&self, model: &[f64], threshold: f64) -> Result<f64> {
        let scores = self.runtime.map(self.tasks(), self.task_cost(), |rows| {
            let mut score = 0.0;
            self.tiles(rows, |tile, _| {
                score += self.kernels.support(model, tile, threshold).score
            })?;
            Ok(score)
        })?;
        Ok(scores.into_iter().sum())
    }

    pub fn measure(&self, model: &[f64], loss: Loss) -> Result<(Cost, Gram)> {
        let terms = self.kernels.layout().terms;
        let parts = self.runtime.map(self.tasks(), 2.0 * self.task_cost(), |rows| {
            let (mut cost, mut sums) = (Cost::default(), Accumulator::new(terms, TILE));
            self.tiles(rows, |tile, _| {
                cost += self.kernels.accumulate(model, tile, loss, &mut sums)
            })?;
            Ok((cost, sums.take()))
        })?;
        let merge = |(mut cost, gram): (Cost, Gram), (more, other): (Cost, Gram)| {
            cost += more;
            (cost, Gram(gram.0 + other.0))
        };
        Ok(parts.into_iter().reduce(merge).expect("a fit has rows"))
    }

    /// The threshold test on a model in the caller's coordinates. It agrees with [`residuals`] to
    /// the last bit.
    pub fn attempt(&self, model: Parameters, threshold: f64) -> Result<Attempt<Parameters>> {
        let (normalised, scale) = (self.kernels.moved(&model, &self.frame), self.scale());
        let passes = |square: f64| distance(square, scale) <= threshold;
        let mut limit = ((threshold * scale).powi(2) * (1.0 + 1e-14)).min(f64::MAX);
        while !passes(limit) {
            limit = limit.next_down();
        }
        let mut inliers = vec![false; self.data.rows];
        let counts = self.runtime.map(
            self.tasks().zip(inliers.chunks_mut(TASK)),
            self.task_cost(),
            |(rows, flags)| {
                let mut count = 0;
                self.squares(&normalised, rows, |squares, place| {
                    let pairs = flags[place].iter_mut().zip(squares);
                    count += dispatch!(_ => pairs.fold(0, |count, (flag, &square)| {
                        *flag = square <= limit;
                        count + usize::from(*flag)
                    }));
                })?;
                Ok(count)
            },
        )?;
        Ok(Attempt { model, inliers, count: counts.into_iter().sum() })
    }
}

/// A residual that is not defined, as for a point behind the camera, is infinite.
fn distance(square: f64, scale: f64) -> f64 {
    if square.is_nan() { f64::INFINITY } else { square.sqrt() / scale }
}

/// The residual of each row.
pub fn residuals(
    data: Data,
    model: &dyn Kernels,
    parameters: &[f64],
    runtime: &Runtime,
) -> Result<Array1<f64>> {
    let (found, wanted) = (parameters.len(), model.layout().parameters);
    ensure!(
        found == wanted,
        "parameters hold {found} numbers, but the model has {wanted} for these data"
    );
    ensure!(
        parameters.iter().all(|value| value.is_finite()),
        "parameters hold NaN or infinity; give a fitted model's"
    );
    let whole = Whole::new(data, model, runtime)?;
    let (normalised, scale) = (whole.kernels.moved(parameters, &whole.frame), whole.scale());
    let mut distances = vec![0.0; data.rows];
    runtime.for_each(
        whole.tasks().zip(distances.chunks_mut(TASK)),
        whole.task_cost(),
        |(rows, distances)| {
            whole.squares(&normalised, rows, |squares, place| {
                let pairs = distances[place].iter_mut().zip(squares);
                dispatch!(_ => pairs.for_each(|(to, &square)| *to = distance(square, scale)));
            })
        },
    )?;
    Ok(distances.into())
}

/// The model with the least sum of squared residuals, or `None` if the data cannot fix one.
///
/// The best minimal solutions start the descent, so no model needs an algebraic fit of its own.
pub fn least_squares(
    data: Data,
    model: &dyn Kernels,
    runtime: &Runtime,
) -> Result<Option<Parameters>> {
    let whole = Whole::new(data, model, runtime)?;
    let (kernels, layout) = (&*whole.kernels, model.layout());
    data.check(0..data.rows)?;
    if data.rows < layout.sample_size {
        return Ok(None);
    }
    let mut rng = Rng::new(0);
    let descent = Descent {
        kernels,
        loss: Loss::SQUARES,
        steps: 200,
        tolerance: 1e-14,
        is_valid: &|_| Ok(true),
    };
    // A few rows choose the start, unless the ones that fix the model are too rare to be among them.
    for rows in [data.rows.min(256 + 4 * layout.sample_size), data.rows] {
        let table = Table::pick(&data, &whole.frame, &shuffled(data.rows, rows, &mut rng));
        let mut starts = minimal_fits(kernels, &table, &mut rng, runtime)?;
        if starts.is_empty() {
            continue;
        }
        if !layout.convex {
            let rough = Descent { steps: 30, tolerance: 1e-4, ..descent };
            starts = by_cost(kernels, &table, starts)
                .into_iter()
                .take(4)
                .map(|start| rough.on_table(start, &table))
                .collect::<Result<_>>()?;
            starts = by_cost(kernels, &table, starts);
        }
        let fit =
            descent.run(starts.swap_remove(0), |model| whole.measure(model, Loss::SQUARES))?;
        return Ok(Some(whole.export(&fit)));
    }
    Ok(None)
}

fn minimal_fits(
    kernels: &dyn Kernels,
    table: &Table,
    rng: &mut Rng,
    runtime: &Runtime,
) -> Result<Vec<Parameters>> {
    let layout = kernels.layout();
    let (sampler, wanted) =
        (Sampler::uniform(table.rows, layout.sample_size), if layout.convex { 1 } else { 32 });
    let mut fits = Vec::new();
    for _ in 0..(2e6 / layout.cost).clamp(8.0, 10_000.0) as usize {
        runtime.check()?;
        let (samples, mut solutions) = (sampler.draw(0..8, rng), Solutions::new(8, false));
        kernels.solve(table, &samples, &mut solutions);
        fits.extend(
            (0..solutions.samples.len())
                .filter_map(|index| solutions.completed(index, kernels, table, &samples)),
        );
        if fits.len() >= wanted {
            break;
        }
    }
    Ok(fits)
}

/// The models from the least sum of squares to the most.
fn by_cost(kernels: &dyn Kernels, table: &Table, models: Vec<Parameters>) -> Vec<Parameters> {
    let cost = |model: &[f64]| {
        table.squares(kernels, model).into_iter().map(|square| square.min(1e200)).sum::<f64>()
    };
    let mut ranked: Vec<_> = models.into_iter().map(|model| (cost(&model), model)).collect();
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    ranked.into_iter().map(|(_, model)| model).collect()
}
