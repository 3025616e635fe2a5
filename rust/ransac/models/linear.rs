//! Linear regression.

use super::prelude::*;
use crate::ransac::table::Table;
use crate::rng::Rng;
use crate::{Result, ensure};

/// `y = coefficients · x + intercept`. Parameters: the coefficients, then the intercept.
#[derive(Clone)]
pub struct Linear {
    features: usize,
}

impl Linear {
    pub fn new(features: usize) -> Result<Self> {
        ensure!((1..=200).contains(&features), "X has {features} columns; Linear takes 1 to 200");
        Ok(Self { features })
    }

    #[inline(always)]
    fn residual<V: Lanes>(&self, model: Broadcast<V>, row: Row<V>) -> V {
        let mut residual = model.at(self.features) - row.at(self.features);
        for j in 0..self.features {
            residual = model.at(j).mul_add(row.at(j), residual);
        }
        residual
    }
}

impl Geometry for Linear {
    #[inline(always)]
    fn layout(&self) -> Layout {
        let unknowns = self.features + 1;
        Layout {
            widths: [self.features, 1],
            units: Units::PerColumn,
            sample_size: unknowns,
            parameters: unknowns,
            codimension: 1,
            terms: (1, unknowns + 1),
            convex: true,
            cost: 20.0 + (unknowns * unknowns * (unknowns + 20)) as f64 / 20.0,
        }
    }

    #[inline(always)]
    fn solve<V: Lanes<Scalar = f64>>(&self, sample: Row<V>, solutions: &mut Solutions) -> V::Mask {
        // Differences from the first row leave the coefficients alone to solve for.
        let (features, width) = (self.features, self.features + 1);
        let mut system = vec![sample.at(0); features * width];
        for (i, equation) in system.chunks_exact_mut(width).enumerate() {
            for j in 0..width {
                equation[j] = sample.at((i + 1) * width + j) - sample.at(j);
            }
        }
        let sound = eliminate(&mut system, width).above(1e-3 * DEGENERATE);
        let mut intercept = sample.at(features);
        for j in 0..features {
            system[j] = system[j * width + features];
            intercept = intercept - system[j] * sample.at(j);
        }
        solutions.push(&[&system[..features], &[intercept]], sound);
        sound
    }

    #[inline(always)]
    fn error<V: Lanes>(&self, model: Broadcast<V>, row: Row<V>) -> Squared<V> {
        Squared::of(self.residual(model, row))
    }

    #[inline(always)]
    fn terms<V: Lanes<Scalar = f64>>(
        &self,
        model: Broadcast<V>,
        row: Row<V>,
        terms: &mut Terms<V>,
    ) {
        let residual = self.residual(model, row);
        for j in 0..self.features {
            terms.put(0, j, &[row.at(j)]);
        }
        terms.put(0, self.features, &[residual.constant(1.0), residual]);
    }

    fn improve(&self, model: &[f64], gram: &Gram, fraction: f64) -> Option<Parameters> {
        Some(model.iter().zip(&gram.step(fraction)?).map(|(value, step)| value + step).collect())
    }

    /// With a categorical feature, few random samples hold every level. Rows that add no direction
    /// give way to others.
    fn mend(&self, sample: &mut [u32], table: &Table, rng: &mut Rng) -> Option<bool> {
        let (first, drawn, rows) = (table.row(sample[0]), sample[1..].to_vec(), table.rows as u32);
        let others = (0..rows.min(1000)).map(|_| rng.below(table.rows) as u32).chain(0..rows);
        let mut basis: Vec<Vec<f64>> = Vec::new();
        for row in drawn.into_iter().chain(others) {
            let mut rest: Vec<_> =
                (0..self.features).map(|j| table.row(row).at(j) - first.at(j)).collect();
            let size = dot_plus(&rest, &rest, 1.0).sqrt();
            for direction in &basis {
                let along = dot_plus(&rest, direction, 0.0);
                rest.iter_mut().zip(direction).for_each(|(value, unit)| *value -= along * unit);
            }
            let length = dot_plus(&rest, &rest, 0.0).sqrt();
            if length > 0.1 * DEGENERATE * size {
                basis.push(rest.into_iter().map(|value| value / length).collect());
                sample[basis.len()] = row;
                if basis.len() == self.features {
                    return Some(true);
                }
            }
        }
        Some(false)
    }

    fn moved(&self, model: &[f64], frame: &Frame) -> Parameters {
        let y = self.features;
        let at_centre = dot_plus(&model[..y], &frame.centre, model[y]);
        let coefficients = (0..y).map(|j| model[j] * (frame.scale[y] / frame.scale[j]));
        coefficients.chain(frame.point(y, [at_centre])).collect()
    }
}
