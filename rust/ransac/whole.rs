//! Passes over all the caller's rows. They are normalised a tile at a time, never copied whole.

use std::ops::Range;

use ndarray::Array1;

use super::data::{Data, Frame};
use super::geometry::Parameters;
use super::gram::{Accumulator, Gram};
use super::kernels::Kernels;
use super::outcome::Attempt;
use super::refine::{Cost, Loss};
use super::table::{BLOCK, Table};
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
