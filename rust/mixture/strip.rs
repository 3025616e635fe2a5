//! The layout that the kernels work on.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

use crate::simd::*;

/// The rows of a tile.
pub const TILE: usize = 256;
/// A tile is padded to a multiple of this many rows: four of the widest vectors.
pub const GROUP: usize = 32;

/// One number for each row of a tile, so that the lanes of a vector are rows.
///
/// The spare vector at its end keeps successive strips out of each other's cache sets, and lets
/// the compiler drop the bounds checks.
#[derive(Clone)]
#[repr(align(64))]
pub struct Strip([f64; TILE + 8]);

impl Strip {
    pub const ZERO: Self = Self([0.0; TILE + 8]);

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, row: usize) -> S::f64s {
        S::f64s::from_slice(simd, &self.0[row % TILE..][..S::f64s::LEN])
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, _: S, row: usize, vector: S::f64s) {
        vector.store_slice(&mut self.0[row % TILE..][..S::f64s::LEN]);
    }

    /// The sum of the first `rows` numbers, which make whole vectors.
    #[inline(always)]
    pub fn sum<S: Simd>(&self, simd: S, rows: usize) -> f64 {
        let mut sum = S::f64s::splat(simd, 0.0);
        for row in (0..rows).step_by(S::f64s::LEN) {
            sum += self.load(simd, row);
        }
        sum.reduce_sum()
    }
}

impl Deref for Strip {
    type Target = [f64; TILE + 8];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Strip {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

/// Working strips, which hold anything at first. Small sets are kept for the thread's next pass:
/// on a few hundred rows, allocating them anew takes a fifth of a fit.
pub struct Strips(Vec<Strip>);

thread_local!(static SPARE: RefCell<Vec<Vec<Strip>>> = const { RefCell::new(Vec::new()) });

impl Strips {
    const MAX_KEPT: usize = 64;

    pub fn new(count: usize) -> Self {
        let mut strips = SPARE.with_borrow_mut(Vec::pop).unwrap_or_default();
        strips.resize(count, Strip::ZERO);
        Self(strips)
    }
}

impl Drop for Strips {
    fn drop(&mut self) {
        if self.0.capacity() <= Self::MAX_KEPT {
            SPARE.with_borrow_mut(|spare| spare.push(std::mem::take(&mut self.0)));
        }
    }
}

impl Deref for Strips {
    type Target = [Strip];

    #[inline(always)]
    fn deref(&self) -> &[Strip] {
        &self.0
    }
}

impl DerefMut for Strips {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Strip] {
        &mut self.0
    }
}
