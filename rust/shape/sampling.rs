//! Random parameters for shapes.

use crate::rng::Rng;
use crate::{Result, Runtime};

/// `count` standard normal numbers, clipped at `limit`.
pub fn clipped_normals(count: usize, limit: f64, seed: u64, runtime: &Runtime) -> Result<Vec<f64>> {
    let (mut rng, mut pairs) = (Rng::new(seed), vec![[0.0; 2]; count.div_ceil(2)]);
    // Marsaglia's polar method: a point of the unit disc gives two numbers for one logarithm.
    for block in pairs.chunks_mut(1 << 12) {
        runtime.check()?;
        let mut filled = 0;
        while let Some(point) = block.get_mut(filled) {
            *point = [rng.between(-1.0, 1.0), rng.between(-1.0, 1.0)];
            filled += usize::from((f64::MIN_POSITIVE..1.0).contains(&square(*point)));
        }
        for point in block {
            let gain = (-2.0 * square(*point).ln() / square(*point)).sqrt();
            *point = point.map(|value| (gain * value).max(-limit).min(limit));
        }
    }
    let mut numbers = pairs.into_flattened();
    numbers.truncate(count);
    Ok(numbers)
}

fn square([x, y]: [f64; 2]) -> f64 {
    x * x + y * y
}
