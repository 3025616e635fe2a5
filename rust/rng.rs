//! Seeded random numbers. The distributions are written here so that no update changes a stream.

use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng as _, SeedableRng};

#[derive(Clone, Debug)]
pub struct Rng(Xoshiro256PlusPlus);

impl Rng {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    /// The generator of task number `index`, the same on whichever thread runs that task.
    pub fn stream(seed: u64, index: u64) -> Self {
        Self::new(Self::new(seed).bits() ^ index.wrapping_mul(0xD134_2543_DE82_EF95))
    }

    #[inline]
    pub fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// An integer in `0..bound`, with a bias under `bound / 2^64`.
    #[inline]
    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.bits()) * bound as u128) >> 64) as usize
    }

    /// Two integers under these bounds from one draw, with a bias under `first * second / 2^64`.
    #[inline]
    pub fn two_below(&mut self, first: u32, second: u32) -> (u32, u32) {
        let product = u128::from(self.bits()) * u128::from(first);
        ((product >> 64) as u32, ((u128::from(product as u64) * u128::from(second)) >> 64) as u32)
    }

    /// A number in `[0, 1)`.
    #[inline]
    pub fn uniform(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// A number in `[low, high)`.
    #[inline]
    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.uniform()
    }

    /// A standard normal number, by the Box-Muller transform.
    pub fn normal(&mut self) -> f64 {
        let radius = (-2.0 * (1.0 - self.uniform()).ln()).sqrt();
        radius * (std::f64::consts::TAU * self.uniform()).cos()
    }

    /// Fisher and Yates's shuffle of fewer than 2^32 items, with two swaps for each random number.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        let mut local = self.clone();
        for last in (1..items.len()).rev().step_by(2) {
            let (first, second) = local.two_below(last as u32 + 1, last as u32);
            items.swap(last, first as usize);
            items.swap(last - 1, second as usize);
        }
        *self = local;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stream_is_pinned() {
        assert_eq!(Rng::new(0).bits(), 0x5317_5D61_490B_23DF);
        assert_ne!(Rng::stream(0, 1).bits(), Rng::stream(1, 0).bits());
    }

    #[test]
    fn normal_numbers_have_unit_variance() {
        let mut rng = Rng::new(1);
        let variance = (0..100_000).map(|_| rng.normal().powi(2)).sum::<f64>() / 1e5;
        assert!((variance - 1.0).abs() < 0.02);
    }
}
