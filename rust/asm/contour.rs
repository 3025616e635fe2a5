//! How landmarks are chained, and the normals that follow from it.

use super::{Point, centroid};
use crate::{Result, ensure};

/// Landmarks in their order along one curve.
#[derive(Clone, Debug)]
pub struct Contour {
    pub indices: Vec<usize>,
    pub closed: bool,
}

/// For each landmark, the one before and the one after it. An open end stands in for the missing one.
#[derive(Clone, Debug)]
pub struct Neighbours(pub(super) Vec<[usize; 2]>);

impl Neighbours {
    /// A landmark that lies on several contours takes its neighbours from the first.
    pub fn new(contours: &[Contour], landmarks: usize) -> Result<Self> {
        let mut pairs: Vec<_> = (0..landmarks).map(|landmark| [landmark; 2]).collect();
        for Contour { indices, closed } in contours.iter().rev() {
            let count = indices.len();
            for (place, &landmark) in indices.iter().enumerate() {
                ensure!(
                    landmark < landmarks,
                    "contours name landmark {landmark}, but there are {landmarks}; count from 0"
                );
                let places = if *closed && count > 2 {
                    [(place + count - 1) % count, (place + 1) % count]
                } else {
                    [place.saturating_sub(1), (place + 1).min(count - 1)]
                };
                pairs[landmark] = places.map(|place| indices[place]);
            }
        }
        Ok(Self(pairs))
    }

    /// Unit normals. That of a landmark with no neighbours points away from the shape's centre.
    pub fn normals(&self, shape: &[Point]) -> Vec<Point> {
        Self::normals_by(&self.0, shape)
    }

    pub(super) fn normals_by(pairs: &[[usize; 2]], shape: &[Point]) -> Vec<Point> {
        let centre = centroid(shape);
        let unit = |v: Point| (v.norm_sqr() > 0.0).then(|| v * v.norm_sqr().sqrt().recip());
        let normal = |(&[before, after], point): (&[usize; 2], &Point)| {
            let across = Point::I * (shape[after] - shape[before]);
            unit(across).or_else(|| unit(point - centre)).unwrap_or(Point::ONE)
        };
        pairs.iter().zip(shape).map(normal).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_ends_tell_open_from_closed() {
        let square =
            [(0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0)].map(|(x, y)| Point::new(x, y));
        let [open, closed] = [false, true].map(|closed| {
            let contour = Contour { indices: vec![0, 1, 2, 3], closed };
            Neighbours::new(&[contour], 4).unwrap().normals(&square)
        });
        assert_eq!(open[0], Point::I);
        assert!((closed[0] - Point::new(1.0, 1.0) / 2f64.sqrt()).norm() < 1e-15);
        assert_eq!(open[1..3], closed[1..3]);
    }
}
