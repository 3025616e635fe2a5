//! The plain least-squares fit of a built-in model.

use super::data::{Data, median};
use super::geometry::Parameters;
use super::gram::Accumulator;
use super::kernels::Kernels;
use super::refine::{Descent, Loss};
use super::sampling::{Sampler, shuffled};
use super::solutions::Solutions;
use super::table::Table;
use super::whole::Whole;
use crate::rng::Rng;
use crate::{Result, Runtime};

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
            let mut sums = Accumulator::new(layout.terms, table.rows);
            let rough = Descent { steps: 30, tolerance: 1e-4, ..descent };
            starts = by_cost(kernels, &table, starts)
                .into_iter()
                .take(4)
                .map(|start| rough.on_table(start, &table, &mut sums))
                .collect::<Result<_>>()?;
            starts = by_cost(kernels, &table, starts);
        }
        let fit =
            descent.run(starts.swap_remove(0), |model| whole.measure(model, Loss::SQUARES))?;
        let noise = median(table.squares(kernels, &fit)).unwrap_or(0.0).sqrt();
        return Ok(Some(whole.export(&table.scored(kernels, fit, 3.0 * noise + 1e-12).model)));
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
        let solutions = Solutions::of(sampler.draw(0..8, rng), kernels, table, false, rng);
        fits.extend(solutions.models(kernels, table));
        if fits.len() >= wanted || solutions.hopeless {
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
