//! Ridge regression, through the smaller of its two Gram matrices.

use ndarray::{Array1, Array2, ArrayView2, Axis, s};

use crate::linalg::{product, solve_positive};
use crate::{Result, Runtime, invalid};

/// The map `features · weights + bias`.
pub struct Linear {
    pub weights: Array2<f32>,
    pub bias: Array1<f32>,
    /// Its answers on the training rows.
    pub fitted: Array2<f32>,
}

/// The penalty is `strength` times the mean squared length of the centred rows of `features`.
pub fn ridge(
    mut features: Array2<f32>,
    targets: ArrayView2<f32>,
    strength: f64,
    runtime: &Runtime,
) -> Result<Linear> {
    let (count, width) = features.dim();
    let mean = |rows: ArrayView2<f32>| rows.sum_axis(Axis(0)) / count.max(1) as f32;
    let (centre, usual) = (mean(features.view()), mean(targets));
    features -= &centre;
    let targets = &targets - &usual;
    let solve = |rows: ArrayView2<f32>, right: ArrayView2<f32>| -> Result<Array2<f32>> {
        let mut gram = lower_gram(rows, runtime)?;
        let penalty = strength * gram.diag().sum() / count.max(1) as f64 + 1e-4;
        gram.diag_mut().mapv_inplace(|square| square + penalty);
        let solution = solve_positive(gram.view(), right.mapv(f64::from).view());
        let solution =
            solution.ok_or_else(|| invalid!("the images are too extreme to learn from"))?;
        Ok(solution.mapv(|value| value as f32))
    };
    let weights = if width <= count || count == 0 {
        solve(features.t(), product(features.t(), targets.view()).view())?
    } else {
        product(features.t(), solve(features.view(), targets.view())?.view())
    };
    let fitted = product(features.view(), weights.view()) + &usual;
    Ok(Linear { bias: usual - centre.dot(&weights), weights, fitted })
}

/// `rows · rowsᵀ` on and below the diagonal, which is all that the solver reads.
fn lower_gram(rows: ArrayView2<f32>, runtime: &Runtime) -> Result<Array2<f64>> {
    const BAND: usize = 128;
    let (count, width) = rows.dim();
    let mut gram = Array2::zeros((count, count));
    let bands = gram.axis_chunks_iter_mut(Axis(0), BAND).enumerate();
    runtime.for_each(bands, (BAND * count * width) as f64 * 0.01, |(index, mut band)| {
        let (start, end) = (index * BAND, count.min((index + 1) * BAND));
        let products = product(rows.slice(s![start..end, ..]), rows.slice(s![..end, ..]).t());
        band.slice_mut(s![.., ..end]).zip_mut_with(&products, |out, &value| *out = value.into());
        Ok(())
    })?;
    Ok(gram)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rng::Rng;

    #[test]
    fn tall_and_wide_problems_meet_the_normal_equations() {
        let mut rng = Rng::new(0);
        for (count, width) in [(140, 5), (6, 20)] {
            let mut draw =
                |width| Array2::from_shape_simple_fn((count, width), || rng.uniform() as f32);
            let (features, targets) = (draw(width), draw(2));
            let map = ridge(features.clone(), targets.view(), 0.5, &Runtime::serial()).unwrap();
            let misses = &targets - (features.dot(&map.weights) + &map.bias);
            let penalty = 0.5 * features.var_axis(Axis(0), 0.0).sum() + 1e-4;
            let gradient = features.t().dot(&misses) - penalty * &map.weights;
            assert!(gradient.iter().all(|slope| slope.abs() < 1e-3));
        }
    }
}
