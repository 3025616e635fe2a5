//! Linear regression.

use super::prelude::*;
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

    fn moved(&self, model: &[f64], frame: &Frame) -> Parameters {
        let y = self.features;
        let at_centre = dot_plus(&model[..y], &frame.centre, model[y]);
        let coefficients = (0..y).map(|j| model[j] * (frame.scale[y] / frame.scale[j]));
        coefficients.chain(frame.point(y, [at_centre])).collect()
    }
}
