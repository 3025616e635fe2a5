//! The built-in models, a file each. Every type documents the order of its parameters.

mod camera;
mod cylinder;
mod ellipse;
mod essential;
mod five_point;
mod fundamental;
mod homography;
mod line;
mod linear;
mod plane;
mod pose;
mod sphere;
mod transform;

pub use camera::Camera;
pub use cylinder::Cylinder;
pub use ellipse::Ellipse;
pub use essential::Essential;
pub use fundamental::Fundamental;
pub use homography::Homography;
pub use line::Line;
pub use linear::Linear;
pub use plane::Plane;
pub use pose::AbsolutePose;
pub use sphere::{RadiusRange, Sphere};
pub use transform::{Motion, Transform};

/// What every model's file needs.
mod prelude {
    pub use crate::ransac::algebra::*;
    pub use crate::ransac::data::Frame;
    pub use crate::ransac::geometry::{Geometry, Layout, Parameters, Squared, Units, part};
    pub use crate::ransac::gram::{Gram, Terms};
    pub use crate::ransac::lanes::Lanes;
    pub(in crate::ransac) use crate::ransac::lanes::array;
    pub use crate::ransac::solutions::Solutions;
    pub use crate::ransac::table::{Broadcast, Row};
}

#[cfg(test)]
mod tests;
