//! The Gaussian model of a landmark's window of slopes, and where along a line it matches best.

use fearless_simd::f32x16;
use nalgebra::{SMatrix, SVector};

use crate::dispatch;
use crate::image::Lanes;
use crate::simd::*;

/// Slopes in a window.
const WINDOW: usize = 12;
/// Samples by which a window slides each way.
pub const REACH: usize = 3;
const PLACES: usize = 2 * REACH + 1;
pub const SLOPES: usize = WINDOW + 2 * REACH;
/// A landmark's whitened mean window, and then the lower triangle of its whitening matrix by rows.
pub const MODEL: usize = WINDOW + WINDOW * (WINDOW + 1) / 2;

/// The slopes along a line through each of 16 landmarks.
pub type Line = [Lanes; SLOPES];

/// The model of the middle windows of one lane.
///
/// The whitening is the inverse Cholesky factor of the windows' shrunken covariance.
pub fn learn<'a>(lines: impl Iterator<Item = &'a Line>, lane: usize, floor: f32) -> Vec<f32> {
    let middle = |line: &Line| {
        let window = SVector::<f32, WINDOW>::from_fn(|i, _| line[REACH + i][lane]);
        window / (window.abs().sum() + floor * WINDOW as f32)
    };
    let windows: Vec<_> = lines.map(middle).collect();
    let share = (windows.len().max(1) as f32).recip();
    let mean = windows.iter().sum::<SVector<f32, WINDOW>>() * share;
    let mut covariance = SMatrix::<f32, WINDOW, WINDOW>::zeros();
    for window in windows {
        covariance += (window - mean) * ((window - mean) * share).transpose();
    }
    let ridge = 0.05 * covariance.trace() / WINDOW as f32 + 1e-7;
    let factor = (covariance + SMatrix::from_diagonal_element(ridge)).cholesky();
    let whitening = factor.and_then(|factor| {
        factor.l().solve_lower_triangular(&SMatrix::<f32, WINDOW, WINDOW>::identity())
    });
    let whitening = whitening.unwrap_or_else(SMatrix::identity);
    let triangle =
        (0..WINDOW).flat_map(|row| (0..=row).map(move |column| whitening[(row, column)]));
    (whitening * mean).iter().copied().chain(triangle).collect()
}

/// For each lane, where its window matches its model best, in samples from the line's middle.
pub fn best_places(model: &[Lanes], line: &Line, floor: f32) -> Lanes {
    dispatch!(simd => lowest(simd, &distances(simd, line, model, floor)).to_array())
}

/// The squared Mahalanobis distance from the model of the window at each place, once that is
/// scaled to a sum of 1. All places go together, so that each weight is read once.
#[inline(always)]
fn distances<S: Simd>(simd: S, line: &Line, model: &[Lanes], floor: f32) -> [f32x16<S>; PLACES] {
    let zero = f32x16::splat(simd, 0.0);
    let mut slopes = [zero; SLOPES];
    for i in 0..SLOPES {
        slopes[i] = f32x16::load_array_ref(simd, &line[i]);
    }
    let (mut shares, mut total) = ([zero; PLACES], zero + floor * WINDOW as f32);
    for i in 0..WINDOW - 1 {
        total += slopes[i].abs();
    }
    for place in 0..PLACES {
        total += slopes[place + WINDOW - 1].abs();
        shares[place] = total.recip();
        total = (total - slopes[place].abs()).max(floor);
    }
    let (means, mut triangle) = (&model[..WINDOW], model[WINDOW..].iter());
    let mut distances = [zero; PLACES];
    for row in 0..WINDOW {
        let mut white = [zero; PLACES];
        for (column, weight) in (0..row + 1).zip(&mut triangle) {
            let weight = f32x16::load_array_ref(simd, weight);
            for place in 0..PLACES {
                white[place] = slopes[place + column].mul_add(weight, white[place]);
            }
        }
        for place in 0..PLACES {
            let gap =
                white[place].mul_sub(shares[place], f32x16::load_array_ref(simd, &means[row]));
            distances[place] = gap.mul_add(gap, distances[place]);
        }
    }
    distances
}

/// The place of the lowest cost, refined by a parabola. On a tie with the middle, that wins.
#[inline(always)]
fn lowest<S: Simd>(simd: S, costs: &[f32x16<S>; PLACES]) -> f32x16<S> {
    let (mut least, mut best) = (f32x16::splat(simd, f32::INFINITY), f32x16::splat(simd, 0.0));
    for rank in 0..PLACES {
        let place = if rank % 2 == 0 { REACH + rank / 2 } else { REACH - rank.div_ceil(2) };
        let mut found = f32x16::splat(simd, place as f32 - REACH as f32);
        if (1..PLACES - 1).contains(&place) {
            let (before, after) =
                (costs[place - 1] - costs[place], costs[place + 1] - costs[place]);
            found += (before - after) * 0.5 / (before + after + 1e-6);
        }
        best = costs[place].simd_lt(least).select(found, best);
        least = least.min(costs[place]);
    }
    best.max(-(REACH as f32)).min(REACH as f32)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::image::LANES;

    #[test]
    fn an_edge_is_found_between_samples_and_a_flat_line_stays() {
        let edge = |place: f32, contrast: f32| -> Line {
            let middle = (SLOPES - 1) as f32 / 2.0 + place;
            std::array::from_fn(|i| [contrast * (-(i as f32 - middle).powi(2) / 8.0).exp(); LANES])
        };
        let lines = [edge(0.0, 1.0), edge(0.0, 2.0)];
        let model: Vec<_> =
            learn(lines.iter(), 0, 1e-4).into_iter().map(|value| [value; LANES]).collect();
        at_every_level(|| {
            for place in [-2.3, 0.0, 0.4, 1.8] {
                assert!((best_places(&model, &edge(place, 7.0), 1e-4)[3] - place).abs() < 0.1);
            }
            assert_eq!(best_places(&model, &edge(2.0, 0.0), 1e-4), [0.0; LANES]);
        });
    }
}
