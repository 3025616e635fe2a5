//! Procrustes alignment, the shape models, and the placing of landmarks on outlines.
//!
//! A shape is a slice of points, `&[[f64; D]]`, and a set is an `(M, N, D)` array in row order.

pub mod aligner;
mod alternation;
pub mod distances;
mod eigen;
pub mod generalized;
pub mod joints;
pub mod mask;
pub mod measure;
pub mod mirror;
pub mod model;
pub mod nearest;
pub mod outline;
pub mod pca;
pub mod placement;
mod points;
pub mod procrustes;
pub mod sampling;
pub mod set;
pub mod sliding;
mod vectors;
