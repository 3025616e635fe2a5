//! One pass over the rows: the E step, and what is gathered from it.
//!
//! All work on a tile happens while it is in the cache. Nothing of size rows × components is kept.

mod distances;
mod draw;
mod gaps;
mod moments;
mod posterior;
mod predict;
mod statistics;

pub use draw::draw;
pub use posterior::row_cost;
pub use predict::{impute, labels, log_densities, responsibilities};
pub use statistics::{Statistics, Wanted};

use crate::simd::*;

/// Up to this many columns, a row and a component's sums stay in registers.
const NARROW: usize = 8;
/// Wider matrices are worked on in blocks of this many rows.
const BLOCK: usize = 4;

/// How many vectors to work on side by side: as many as the registers hold.
#[inline(always)]
const fn abreast<S: Simd>() -> usize {
    if S::f64s::LEN == 8 { 4 } else { 2 }
}

/// Calls a kernel with the number of columns, up to [`NARROW`], as a constant.
macro_rules! narrow {
    ($dim:expr, $kernel:ident($($argument:expr),+)) => {
        match $dim {
            1 => crate::dispatch!(simd => $kernel::<_, 1>(simd, $($argument),+)),
            2 => crate::dispatch!(simd => $kernel::<_, 2>(simd, $($argument),+)),
            3 => crate::dispatch!(simd => $kernel::<_, 3>(simd, $($argument),+)),
            4 => crate::dispatch!(simd => $kernel::<_, 4>(simd, $($argument),+)),
            5 => crate::dispatch!(simd => $kernel::<_, 5>(simd, $($argument),+)),
            6 => crate::dispatch!(simd => $kernel::<_, 6>(simd, $($argument),+)),
            7 => crate::dispatch!(simd => $kernel::<_, 7>(simd, $($argument),+)),
            _ => crate::dispatch!(simd => $kernel::<_, NARROW>(simd, $($argument),+)),
        }
    };
}
use narrow;
