//! The core of iurs: RANSAC, Gaussian mixtures, shape models and the search for shapes in images.
//!
//! Functions take and return `ndarray` types. Only the `py` module knows of Python.

pub mod error;
pub mod linalg;
pub mod parallel;
pub mod rng;
pub mod simd;
pub mod similarity;
pub mod text;

pub mod asm;
pub mod image;
pub mod mixture;
pub mod ransac;
pub mod shape;

#[cfg(feature = "python")]
mod py;

pub use error::{Error, Result};
pub use parallel::Runtime;
