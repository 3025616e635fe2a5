//! Fitting shapes to images.

mod bounds;
mod contour;
pub mod edges;
mod fit;
pub mod learned;
pub mod mask;
mod plane;

pub use crate::image::Point;
pub use bounds::PoseBounds;
pub use contour::{Contour, Neighbours};
pub use fit::{Fit, Step};
pub use plane::{Frame, centroid, check_start, corners, diagonal, to_array, to_points};
