//! A bounded, weighted sample that stands for all rows while the start is chosen.

use std::cmp::Ordering;
use std::ops::Range;

use ndarray::{Array2, ArrayView1, ArrayView2, ShapeBuilder};

use super::rows::{Rows, Source, Table, Tile};
use super::strip::Strip;
use super::{Mixture, Statistics, Survey, Wanted};
use crate::rng::Rng;
use crate::{Result, Runtime, dispatch};

/// Columns of one length.
#[derive(Clone)]
struct Columns(Vec<Vec<f64>>);

impl Table for Columns {
    fn size(&self) -> (usize, usize) {
        (self.0[0].len(), self.0.len())
    }

    fn read(&self, rows: Range<usize>, strips: &mut [Strip]) -> Result<()> {
        for (strip, column) in strips.iter_mut().zip(&self.0) {
            strip[..rows.len()].copy_from_slice(&column[rows.clone()]);
        }
        Ok(())
    }
}

#[derive(Clone)]
pub struct Sample {
    values: Columns,
    weights: Columns,
    /// About how many rows were drawn; infinite if these are all.
    pub(super) draws: f64,
}

impl Sample {
    pub fn new(values: ArrayView2<f64>, weights: ArrayView1<f64>) -> Self {
        let columns = values.columns().into_iter().map(|column| column.to_vec());
        Self {
            values: Columns(columns.collect()),
            weights: Columns(vec![weights.to_vec()]),
            draws: f64::INFINITY,
        }
    }

    fn empty(dim: usize) -> Self {
        Self {
            values: Columns(vec![Vec::new(); dim]),
            weights: Columns(vec![Vec::new()]),
            draws: f64::INFINITY,
        }
    }

    /// All rows if there are at most `size`. Otherwise half of a row's chance goes by its weight
    /// and half by its squared distance from the mean, so that a small, remote cluster is not
    /// missed (Bachem, Lucic and Krause 2018, lightweight coresets).
    pub(super) fn draw(
        rows: &Rows,
        survey: &Survey,
        size: usize,
        seed: u64,
        runtime: &Runtime,
    ) -> Result<Self> {
        let (dim, scales) = (rows.dim(), survey.scales());
        let rate = if survey.rows <= size as f64 { f64::MAX } else { size as f64 / survey.weight };
        let draw_block = |block: Range<usize>| {
            let (mut sample, mut rng) = (Self::empty(dim), Rng::stream(seed, block.start as u64));
            let mut chances = Strip::ZERO;
            rows.tiles(block, |tile, _| {
                let chances = &mut chances[..tile.rows];
                dispatch!(_ => find_chances(tile, survey, &scales, rate, chances));
                sample.take(tile, chances, &mut rng);
                Ok(())
            })?;
            Ok(sample)
        };
        let mut total = Self::empty(dim);
        rows.reduce(runtime, 1.0 + dim as f64, 64 * dim, draw_block, |mut part| {
            total.all_columns().zip(part.all_columns()).for_each(|(all, new)| all.append(new));
        })?;
        Ok(total)
    }

    /// Systematic sampling from a random phase: a row is taken when the chances pass a whole number.
    fn take(&mut self, tile: &Tile, chances: &[f64], rng: &mut Rng) {
        let (mut to_go, mut taken) = (1.0 - rng.uniform(), Vec::new());
        for (row, chance) in chances.iter().enumerate() {
            to_go -= chance;
            if to_go <= 0.0 {
                to_go += 1.0;
                taken.push(row);
            }
        }
        self.weights.0[0].extend(taken.iter().map(|&row| tile.weights[row] / chances[row]));
        for (column, strip) in self.values.0.iter_mut().zip(tile.columns.iter()) {
            column.extend(taken.iter().map(|&row| strip[row]));
        }
    }

    /// Sorts the rows and joins equal ones, so that neither their order matters nor whether
    /// repeats came as rows or as weights.
    pub(super) fn distinct(mut self) -> Self {
        let compare = |a: usize, b: usize| {
            let mut orders =
                self.columns().iter().map(|it| (it[a] + 0.0).total_cmp(&(it[b] + 0.0)));
            orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        };
        let mut order: Vec<_> = (0..self.count()).collect();
        order.sort_unstable_by(|a, b| compare(*a, *b));
        let runs = || order.chunk_by(|a, b| compare(*a, *b).is_eq());
        let weights = runs().map(|run| run.iter().map(|&row| self.weights()[row]).sum()).collect();
        let firsts: Vec<_> = runs().map(|run| run[0]).collect();
        for column in &mut self.values.0 {
            *column = firsts.iter().map(|&row| column[row]).collect();
        }
        Self { weights: Columns(vec![weights]), ..self }
    }

    /// About `size` of these rows, or `None` if there are hardly more.
    pub(super) fn thinned(
        &self,
        size: usize,
        seed: u64,
        runtime: &Runtime,
    ) -> Result<Option<Self>> {
        let thin = || {
            Ok(Self {
                draws: size as f64,
                ..self.sample(&self.survey(runtime)?, size, seed, runtime)?
            })
        };
        (2 * self.count() > 3 * size).then(thin).transpose()
    }

    pub fn count(&self) -> usize {
        self.weights().len()
    }

    pub fn weights(&self) -> &[f64] {
        &self.weights.0[0]
    }

    pub fn values(&self) -> Array2<f64> {
        let shape = self.values.size().f();
        Array2::from_shape_vec(shape, self.columns().concat()).expect("columns of one length")
    }

    pub(super) fn columns(&self) -> &[Vec<f64>] {
        &self.values.0
    }

    fn all_columns(&mut self) -> impl Iterator<Item = &mut Vec<f64>> {
        self.values.0.iter_mut().chain(&mut self.weights.0)
    }

    fn rows(&self) -> Result<Rows<'_>> {
        Rows::new(&self.values, Some(&self.weights))
    }
}

impl Source for Sample {
    fn survey(&self, runtime: &Runtime) -> Result<Survey> {
        self.rows()?.survey(runtime)
    }

    fn sample(&self, survey: &Survey, size: usize, seed: u64, runtime: &Runtime) -> Result<Sample> {
        self.rows()?.sample(survey, size, seed, runtime)
    }

    fn statistics(&self, model: &Mixture, wanted: Wanted, runtime: &Runtime) -> Result<Statistics> {
        self.rows()?.statistics(model, wanted, runtime)
    }
}

#[inline(always)]
fn find_chances(tile: &Tile, survey: &Survey, scales: &[f64], rate: f64, chances: &mut [f64]) {
    chances.fill(0.5);
    for ((values, column), scale) in tile.columns.iter().zip(&survey.columns).zip(scales) {
        let factor = (0.5 / scales.len() as f64).sqrt() / scale;
        for (chance, value) in chances.iter_mut().zip(values.iter()) {
            // `max` turns the NaN of a missing value into 0.
            *chance += ((value - column.mean) * factor).powi(2).max(0.0);
        }
    }
    for (chance, weight) in chances.iter_mut().zip(tile.weights.iter()) {
        *chance = if *weight > 0.0 { (*chance * weight * rate).min(1.0) } else { 0.0 };
    }
}
