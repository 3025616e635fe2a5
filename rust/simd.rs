//! The choice of instruction set at run time, and the vector functions that several areas share.
//!
//! A kernel is one `#[inline(always)] fn name<S: Simd>(simd: S, ..)`, entered through
//! [`dispatch!`](crate::dispatch). Everything that it calls on vectors must be inlined too,
//! closures included, or that part runs without the instruction set and many times slower.

pub mod exponential;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, PoisonError};

pub use fearless_simd::prelude::*;
pub use fearless_simd::{Level, Simd};

use crate::{Result, invalid};

/// The levels that this machine runs, best first.
static LEVELS: LazyLock<Vec<(&str, Level)>> = LazyLock::new(|| {
    let mut levels = Vec::new();
    #[cfg(target_arch = "x86_64")]
    {
        levels.extend(Level::new().as_avx512().map(|simd| ("avx512", Level::Avx512(simd))));
        levels.extend(Level::new().as_avx2().map(|simd| ("avx2", Level::Avx2(simd))));
    }
    levels
        .push((if cfg!(target_arch = "aarch64") { "neon" } else { "baseline" }, Level::baseline()));
    levels
});
static CHOSEN: AtomicUsize = AtomicUsize::new(0);

/// The level in use.
#[inline]
pub fn level() -> Level {
    LEVELS[CHOSEN.load(Relaxed)].1
}

pub fn level_names() -> Vec<&'static str> {
    LEVELS.iter().map(|(name, _)| *name).collect()
}

/// Makes the whole process use a lesser level, for tests and benchmarks.
pub fn choose_level(name: &str) -> Result<()> {
    let names = level_names();
    let index = names.iter().position(|known| *known == name);
    CHOSEN.store(
        index.ok_or_else(|| invalid!("SIMD level {name:?} is not among {names:?}"))?,
        Relaxed,
    );
    Ok(())
}

/// Runs a test at every level. Tests that compare bits use it too, as it keeps the level still.
pub fn at_every_level(mut test: impl FnMut()) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    for index in (0..LEVELS.len()).rev() {
        CHOSEN.store(index, Relaxed);
        test();
    }
}

/// `dispatch!(simd => kernel(simd, ..))` compiles the expression for each level and runs the best.
///
/// SSE4.2 has no copy of its own: it would add a third to the build for hardly any machine.
#[macro_export]
macro_rules! dispatch {
    ($simd:pat => $body:expr) => {
        match $crate::simd::level() {
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx512(token) => $crate::dispatch!(@on token, $simd => $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx2(token) => $crate::dispatch!(@on token, $simd => $body),
            _ => $crate::dispatch!(@on $crate::simd::baseline(), $simd => $body),
        }
    };
    (@on $token:expr, $simd:pat => $body:expr) => {{
        let token = $token;
        let $simd = token;
        $crate::simd::Simd::vectorize(token, #[inline(always)] || $body)
    }};
}

/// The instruction set that every processor of this architecture has.
#[inline(always)]
pub fn baseline() -> impl Simd {
    #[cfg(target_arch = "x86_64")]
    let token = Level::baseline().as_sse2().expect("x86-64 has SSE2");
    #[cfg(target_arch = "aarch64")]
    let token = Level::baseline().as_neon().expect("AArch64 has NEON");
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let token = fearless_simd::Fallback::new();
    token
}
